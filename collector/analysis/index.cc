#include "collector/analysis/index.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

#include "checks/device.h"
#include "checks/report/standing.h"
#include "collector/analysis/causes.h"
#include "collector/analysis/episodes.h"
#include "collector/owners.h"

namespace vitals {
namespace {

constexpr int kMostStretches = 32;
constexpr size_t kNewGpusBeforeTidying = 1024;
constexpr size_t kMostGpuRecordBytes = size_t{64} << 10;
constexpr int64_t kLongestPauseUs = 10 * kMinuteUs;  // Shorter than a job's window.
constexpr int kMostFindingsRead = 128;               // Of one report, worst first.

void NoteHeard(int64_t time, v1::NodeHistory* node) {
  auto& times = *node->mutable_heard_unix_us();
  int after = times.size();  // The first stretch that starts later.
  while (after > 0 && times[after - 2] > time) after -= 2;
  if (after > 0 && time <= times[after - 1] + kLongestPauseUs) {
    times[after - 1] = std::max(times[after - 1], time);
  } else if (after < times.size() && time >= times[after] - kLongestPauseUs) {
    times[after] = time;
  } else {
    times.Resize(times.size() + 2, time);
    std::rotate(times.begin() + after, times.end() - 2, times.end());
    if (times.size() > 2 * kMostStretches) times.erase(times.begin(), times.begin() + 2);
  }
}

void NoteDrainStatus(const v1::DrainStatus& drain, int64_t time, v1::NodeHistory* node) {
  const bool drained = drain.state() == v1::DrainStatus::DRAINED;
  if (drained && !node->drained_by_node() && !node->drained_by_collector()) NoteDrain(time, node);
  if (drain.by() == kByCollector) return node->set_drained_by_collector(drained);
  node->set_drained_by_node(drained);
}

const v1::Gpu* GpuOfFinding(const v1::Finding& finding, const v1::Report& report) {
  const auto found = std::ranges::find_if(report.gpus(), [&](const v1::Gpu& gpu) {
    return finding.uuid().empty() ? GpuDevice(gpu).key == finding.device_key()
                                  : gpu.uuid() == finding.uuid();
  });
  return found == report.gpus().end() ? nullptr : &*found;
}

// Appends one element of a repeated field, which spares copying the index in order to save it.
void AppendElement(int field, const google::protobuf::MessageLite& element, std::string* bytes) {
  using google::protobuf::io::CodedOutputStream;
  uint8_t prefix[20];
  uint8_t* end = CodedOutputStream::WriteTagToArray(field << 3 | 2, prefix);
  bytes->append(prefix, CodedOutputStream::WriteVarint64ToArray(element.ByteSizeLong(), end));
  element.AppendToString(bytes);
}

}  // namespace

bool WasHeard(const v1::NodeHistory& node, Period period) {
  for (int i = 0; i + 1 < node.heard_unix_us_size(); i += 2) {
    if (period.Meets(node.heard_unix_us(i), node.heard_unix_us(i + 1))) return true;
  }
  return false;
}

void AnalysisIndex::Restore(v1::AnalysisIndex saved) {
  position_ = saved.position();
  tidied_unix_us_ = saved.tidied_unix_us();
  for (v1::NodeHistory& node : *saved.mutable_nodes()) nodes_[node.node()].Swap(&node);
  for (v1::GpuHistory& gpu : *saved.mutable_gpus()) gpus_[gpu.gpu().uuid()].Swap(&gpu);
  for (v1::Stay& stay : *saved.mutable_stays()) jobs_.Restore(std::move(stay));
  samples_.Swap(saved.mutable_samples());
  phases_.Swap(saved.mutable_phases());
}

std::string AnalysisIndex::Serialize() const {
  using Saved = v1::AnalysisIndex;
  Saved frame;
  frame.set_position(position_);
  frame.set_tidied_unix_us(tidied_unix_us_);
  std::string bytes = frame.SerializeAsString();
  for (const auto& [name, node] : nodes_) AppendElement(Saved::kNodesFieldNumber, node, &bytes);
  for (const auto& [uuid, gpu] : gpus_) AppendElement(Saved::kGpusFieldNumber, gpu, &bytes);
  for (const auto& [job, stays] : jobs_.jobs()) {
    for (const auto& stay : stays) AppendElement(Saved::kStaysFieldNumber, *stay, &bytes);
  }
  for (const auto& extent : samples_) AppendElement(Saved::kSamplesFieldNumber, extent, &bytes);
  for (const auto& extent : phases_) AppendElement(Saved::kPhasesFieldNumber, extent, &bytes);
  return bytes;
}

const v1::NodeHistory& AnalysisIndex::Node(absl::string_view name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? v1::NodeHistory::default_instance() : found->second;
}

v1::NodeHistory& AnalysisIndex::Enter(const std::string& name) {
  const auto [place, added] = nodes_.try_emplace(name);
  if (added) place->second.set_node(name);
  return place->second;
}

void AnalysisIndex::NoteTimes(const Skimmed& report) {
  const LogEntry& entry = report.entry;
  const Layout& layout = report.layout;
  if (layout.own_times && layout.sample_numbers.Pick(entry.packed, &numbers_)) {
    for (const uint64_t bits : numbers_ | std::views::drop(layout.samples.size())) {
      const int64_t time = bits == 0 ? entry.time_unix_us : static_cast<int64_t>(bits);
      NoteExtent(entry.position, time, time, &samples_);
    }
  } else if (!layout.samples.empty()) {
    NoteExtent(entry.position, entry.time_unix_us, entry.time_unix_us, &samples_);
  }
  for (const v1::Phase& phase : report.head.phases()) {
    if (phase.end_unix_us() == 0) continue;
    NoteExtent(entry.position, phase.start_unix_us(), phase.end_unix_us(), &phases_);
  }
}

void AnalysisIndex::NoteBoot(const Skimmed& report, v1::NodeHistory* node) {
  const std::string& boot = report.layout.boot_id;
  if (boot.empty() || boot == node->boot_id()) return;
  if (!node->boot_id().empty()) {
    jobs_.CutShort(/*failed=*/true, node);
    v1::Episode& episode = *node->add_notes();
    episode.mutable_finding()->set_code(kRebooted);
    episode.mutable_finding()->set_verdict(v1::UNKNOWN);
    episode.mutable_finding()->set_message("the node rebooted after this report");
    episode.set_first_unix_us(node->last_live_unix_us());
    episode.set_worst_unix_us(node->last_live_unix_us());
    episode.set_last_unix_us(report.time_unix_us);
    episode.set_end_unix_us(report.time_unix_us);
    episode.set_arrival_unix_us(report.entry.arrival_unix_us);
    TrimEpisodes(report.entry.arrival_unix_us, node);
  }
  node->set_boot_id(boot);
}

void AnalysisIndex::NoteInventory(const Skimmed& report, v1::NodeHistory* node) {
  const Layout& layout = report.layout;
  const int64_t time = std::min(report.time_unix_us, report.entry.arrival_unix_us);
  if (layout.has_host && (layout.live() || time >= node->host_unix_us())) {
    node->set_host_position(report.entry.position);
    node->set_host_unix_us(time);
  }
  if (layout.gpus.empty() || (!layout.live() && time < node->gpus_unix_us())) return;
  node->set_gpus_position(report.entry.position);
  node->set_gpus_unix_us(time);
  if (layout.inventory == node->inventory()) return;
  node->set_inventory(layout.inventory);
  for (const std::string& uuid : node->known_gpus()) {
    const auto gpu = gpus_.find(uuid);
    if (gpu != gpus_.end() && gpu->second.node() == node->node()) gpu->second.set_removed(true);
  }
  node->clear_known_gpus();
  for (const Layout::Gpu& present : layout.gpus) {
    const auto gpu = gpus_.find(present.uuid);
    if (gpu == gpus_.end() || (!layout.live() && time < gpu->second.seen_unix_us())) continue;
    gpu->second.set_node(node->node());
    gpu->second.set_device(present.device);
    gpu->second.set_seen_unix_us(time);
    gpu->second.clear_removed();
    node->add_known_gpus(present.uuid);
  }
}

void AnalysisIndex::TieToGpu(absl::Span<const v1::Report> reports, v1::Episode* episode,
                             v1::NodeHistory* node) {
  v1::Finding& finding = *episode->mutable_finding();
  // The newest first, since an address may have a new GPU. But one that is lost says nothing of
  // itself, so the older report fills in.
  v1::Gpu record;
  for (const v1::Report& report : reports) {
    if (episode->driver_version().empty()) episode->set_driver_version(report.driver_version());
    const v1::Gpu* gpu = GpuOfFinding(finding, report);
    if (gpu == nullptr) continue;
    if (finding.uuid().empty()) finding.set_uuid(gpu->uuid());
    if (record.uuid().empty() || !record.error().empty()) record = *gpu;
  }
  if (record.has_minor_number() && !record.mig_enabled()) {
    episode->set_gpu_minor(record.minor_number());
  }
  if (finding.uuid().empty() || !IsOffence(finding)) return;
  v1::GpuHistory& history = gpus_[finding.uuid()];
  const int64_t time = std::min(episode->first_unix_us(), episode->arrival_unix_us());
  if (finding.imported() && time < history.seen_unix_us()) return;
  if (!record.uuid().empty() && (record.error().empty() || !history.has_gpu()) &&
      record.SpaceUsedLong() <= kMostGpuRecordBytes) {
    *history.mutable_gpu() = std::move(record);
  }
  history.mutable_gpu()->set_uuid(finding.uuid());
  history.set_node(node->node());
  history.set_device(finding.device());
  history.set_seen_unix_us(time);
  history.clear_removed();
  if (!std::ranges::contains(node->known_gpus(), finding.uuid())) {
    node->add_known_gpus(finding.uuid());
  }
}

// `gpus_position` is the entry's own, if it has records of GPUs that the node does not yet name.
void AnalysisIndex::NoteFindings(const Findings& findings, const v1::Event& event,
                                 int64_t time_unix_us, int64_t gpus_position,
                                 v1::NodeHistory* node) {
  for (const v1::Finding& ended : event.ended()) EndEpisode(ended, time_unix_us, node);
  std::vector<v1::Report> reports;
  bool begun = false;
  for (const v1::Finding& finding : findings | std::views::take(kMostFindingsRead)) {
    const bool is_news = std::ranges::any_of(
        event.findings(), [&](const v1::Finding& other) { return SameFinding(finding, other); });
    const bool dated = finding.imported() && IsLogged(finding) && finding.since_unix_us() > 0;
    const int64_t time = dated ? std::min(finding.since_unix_us(), time_unix_us) : time_unix_us;
    v1::Episode* episode = NoteSighting({finding, time, event.time_unix_us(), is_news}, node);
    if (episode == nullptr) continue;
    begun = true;
    if (CauseOf(finding) == v1::Clue::SILENCE && node->last_live_unix_us() != 0) {
      episode->set_first_unix_us(node->last_live_unix_us());
      episode->set_worst_unix_us(node->last_live_unix_us());
    }
    if (!finding.device_key().empty() || !finding.uuid().empty()) {
      if (reports.empty()) reports = {report_at_(gpus_position), report_at_(node->gpus_position())};
      TieToGpu(reports, episode, node);
    }
    if (IsOffence(finding)) ChargeFailedJobs(*node, episode);
  }
  if (event.has_drain()) NoteDrainStatus(event.drain(), time_unix_us, node);
  if (begun) TrimEpisodes(event.time_unix_us(), node);
  changes_ += begun || event.has_drain() || !event.ended().empty();
}

void AnalysisIndex::AddReport(const LogEntry& entry, const Layout& layout, const v1::Event* event) {
  position_ = entry.position;
  head_.ParseFromString(entry.packed.head());  // Admission has made sure that it parses.
  const Skimmed report = {
      entry, layout, head_,
      BoundedTime(entry.time_unix_us == 0 ? entry.arrival_unix_us : entry.time_unix_us)};
  v1::NodeHistory& node = Enter(entry.node);
  NoteTimes(report);
  if (layout.live()) NoteBoot(report, &node);
  if (event != nullptr || !head_.findings().empty()) {
    v1::Event unchanged;
    unchanged.set_time_unix_us(entry.arrival_unix_us);
    for (v1::Finding& finding : *head_.mutable_findings()) finding.set_imported(!layout.live());
    NoteFindings(head_.findings(), event != nullptr ? *event : unchanged, report.time_unix_us,
                 layout.gpus.empty() ? 0 : entry.position, &node);
  }
  jobs_.Note(report, &node);
  NoteInventory(report, &node);
  NoteHeard(report.time_unix_us, &node);
  if (layout.live()) node.set_last_live_unix_us(report.time_unix_us);
  if (!layout.hardware.empty() && layout.hardware != node.hardware()) {
    node.set_hardware(layout.hardware);
  }
  if (std::abs(entry.arrival_unix_us - tidied_unix_us_) > kDayUs ||
      gpus_.size() > 2 * tidied_gpus_ + kNewGpusBeforeTidying) {
    Tidy(entry.arrival_unix_us);
  }
}

void AnalysisIndex::AddEvent(const v1::Event& event) {
  position_ = event.position();
  if (event.node().empty()) return;
  v1::NodeHistory& node = Enter(event.node());
  NoteFindings(event.findings(), event, BoundedTime(event.time_unix_us()), 0, &node);
  if (event.kind() != v1::Event::FORGOTTEN) return;
  jobs_.CutShort(/*failed=*/false, &node);
  node.set_forgotten_unix_us(event.time_unix_us());
  node.clear_boot_id();
  node.clear_drained_by_node();
  node.clear_drained_by_collector();
  node.clear_drains_unix_us();
  ++changes_;
}

void AnalysisIndex::Tidy(int64_t now_unix_us) {
  tidied_unix_us_ = now_unix_us;
  absl::flat_hash_set<absl::string_view> faulty;
  for (auto& [name, node] : nodes_) {
    TrimEpisodes(now_unix_us, &node);
    for (const v1::Episode& episode : node.faults()) faulty.insert(episode.finding().uuid());
  }
  absl::erase_if(gpus_, [&](const auto& gpu) { return !faulty.contains(gpu.first); });
  tidied_gpus_ = gpus_.size();
  for (auto& [name, node] : nodes_) {
    auto& known = *node.mutable_known_gpus();
    const auto gone = [&](const std::string& uuid) { return !gpus_.contains(uuid); };
    known.erase(std::remove_if(known.begin(), known.end(), gone), known.end());
  }
  absl::erase_if(nodes_, [](const auto& named) {
    const v1::NodeHistory& node = named.second;
    return node.faults().empty() && node.forgotten_unix_us() != 0 &&
           !WasHeard(node, {.since = node.forgotten_unix_us()});
  });
}

}  // namespace vitals
