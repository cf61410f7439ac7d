#include "collector/analysis/stats.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <bitset>
#include <future>
#include <map>
#include <optional>

#include "collector/analysis/percentages.h"
#include "collector/analysis/samples.h"
#include "collector/analysis/timeline.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr size_t kMostLayoutsHeld = 65536;

using ResourceSet = std::bitset<kResources.size()>;
using ByResource = std::array<Percentages, kResources.size()>;

absl::StatusOr<ResourceSet> ResourcesOf(const v1::StatsQuery& query) {
  ResourceSet chosen;
  for (const std::string& name : query.resources()) {
    const std::optional<int> resource = FindResource(name);
    if (!resource) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", Excerpt(name), "' is no resource; there are ", absl::StrJoin(kResources, ", ")));
    }
    chosen.set(*resource);
  }
  return chosen.none() ? ~chosen : chosen;
}

// A job's time on a node, in which a report that names no job is the job's too: the node was
// shared.
struct Tenancy {
  Period period;
  std::vector<uint32_t> gpu_minors;
};

// What the samples must match.
struct SampleChoice {
  // Notes where the job ran, and narrows the period to when it did.
  void FindJob(const AnalysisIndex& index) {
    const auto found = index.jobs().jobs().find(query.job());
    if (query.job().empty() || found == index.jobs().jobs().end()) return;
    Period all = {Period().until, Period().since};
    for (const auto& stay : found->second) {
      Period held = {stay->start_unix_us() != 0 ? stay->start_unix_us() : stay->first_unix_us(),
                     std::max(stay->end_unix_us(), stay->last_unix_us()) + 1};
      if (stay->running()) held.until = Period().until;
      if (stay->live() || stay->start_unix_us() != 0) {
        tenancies[stay->node()].emplace_back(
            held, std::vector(stay->gpu_minors().begin(), stay->gpu_minors().end()));
      }
      // An imported sample may have a time of its own, and a daemon may be ahead of a hook.
      all.since = std::min(all.since, stay->live() ? held.since - kMinuteUs : Period().since);
      all.until =
          std::max(all.until, stay->live() && !stay->running() ? held.until + kAfterJobsEndUs
                                                               : Period().until);
    }
    period = {std::max(period.since, all.since), std::min(period.until, all.until)};
  }

  const v1::StatsQuery& query;
  ResourceSet resources;
  Period period;
  absl::flat_hash_map<std::string, std::vector<Tenancy>> tenancies;
  std::optional<Timelines> timelines;
};

struct NodeSamples {
  ByResource& In(const std::string* phase) {
    if (last == nullptr || phase != last_phase) {
      const auto [place, added] = by_phase.try_emplace(phase);
      if (added) bytes += 2 * sizeof(ByResource);
      last = &place->second;
      last_phase = phase;
    }
    return *last;
  }

  bool left_out = false;  // Of this pass.
  Timeline* timeline = nullptr;
  absl::Span<const Tenancy> tenancies;
  absl::node_hash_map<const std::string*, ByResource> by_phase;  // Null for all phases.
  const std::string* last_phase = nullptr;
  ByResource* last = nullptr;
  size_t bytes = 0;
};

// One reading of the log, for the nodes from `first` on in the order of their names, as many as
// fit.
class StatsPass {
 public:
  StatsPass(SampleChoice& choice, const LogReader& log, LayoutCache& layouts, std::string first,
            size_t memory_bytes)
      : choice_(choice),
        log_(log),
        layouts_(layouts),
        first_(std::move(first)),
        memory_bytes_(memory_bytes) {}

  absl::Status Add(const LogEntry& entry) {
    if (entry.action) return absl::OkStatus();
    if (sources_.size() >= kMostLayoutsHeld) sources_.clear();
    const auto [place, added] = sources_.try_emplace(entry.packed.dictionary_id());
    Source& source = place->second;
    if (added) source = {layouts_.Peek(place->first), &Enter(entry.node)};
    NodeSamples& node = *source.node;
    if (node.left_out) return absl::OkStatus();
    if (source.layout == nullptr) {
      const auto lay_out = [&](const LogEntry&, const auto& decoder) {
        source.layout = layouts_.Of(decoder->dictionary);
        return absl::OkStatus();
      };
      RETURN_IF_ERROR(log_.Read({.after = entry.position - 1, .through = entry.position}, lay_out));
      if (source.layout == nullptr) return absl::OkStatus();  // It has just expired.
    }
    bytes_ -= node.bytes;
    AddSamples(entry, *source.layout, node);
    bytes_ += node.bytes;
    return bytes_ > memory_bytes_ ? PutOffSomeNodes() : absl::OkStatus();
  }

  absl::Status Describe(absl::FunctionRef<absl::Status(v1::StatsRow)> take) {
    for (auto& [name, node] : nodes_) {
      for (auto& [phase, by_resource] : std::exchange(node.by_phase, {})) {
        for (size_t resource = 0; resource < kResources.size(); ++resource) {
          if (by_resource[resource].empty()) continue;
          v1::StatsRow row;
          row.set_resource(std::string(kResources[resource]));
          if (phase != nullptr) row.set_phase(*phase);
          row.set_node(name);
          std::move(by_resource[resource]).Describe(&row);
          RETURN_IF_ERROR(take(std::move(row)));
        }
      }
    }
    return absl::OkStatus();
  }

  // Where the next pass starts, if one is needed.
  const std::optional<std::string>& put_off() const { return put_off_; }

 private:
  struct Source {
    std::shared_ptr<const Layout> layout;
    NodeSamples* node;
  };

  NodeSamples& Enter(const std::string& name) {
    const auto [place, added] = nodes_.try_emplace(name);
    NodeSamples& node = place->second;
    if (!added) return node;
    if (choice_.timelines) node.timeline = choice_.timelines->Of(name);
    if (const auto found = choice_.tenancies.find(name); found != choice_.tenancies.end()) {
      node.tenancies = found->second;
    }
    node.left_out = name < first_ || (put_off_ && name >= *put_off_) ||
                    (choice_.timelines && node.timeline == nullptr);
    return node;
  }

  bool IsTheJobs(const NodeSamples& node, const Layout::Sample& sample, int64_t time) const {
    for (const auto& [period, minors] : node.tenancies) {
      if (!period.Holds(time)) continue;
      return minors.empty() || !sample.gpu_minor ||
             std::ranges::contains(minors, *sample.gpu_minor);
    }
    return !head_.job().empty();
  }

  void AddSamples(const LogEntry& entry, const Layout& layout, NodeSamples& node) {
    const std::string& job = choice_.query.job();
    if (!job.empty() || node.timeline != nullptr) head_.ParseFromString(entry.packed.head());
    if (!job.empty() && !head_.job().empty() && head_.job() != job) return;
    const auto add = [&](const Layout::Sample& sample, int64_t time, double value) {
      if (!choice_.resources[sample.resource]) return;
      if (!job.empty() && !IsTheJobs(node, sample, time)) return;
      const auto count_in = [&](const std::string* phase) {
        const size_t growth = node.In(phase)[sample.resource].Add(value);
        node.bytes += growth;
      };
      if (node.timeline == nullptr) return count_in(nullptr);
      for (const std::string* phase : node.timeline->At(time, head_.job())) {
        if (!choice_.query.by_phase()) return count_in(nullptr);
        count_in(phase);
      }
    };
    ForEachSample(entry, layout, choice_.period, &numbers_, add);
  }

  absl::Status PutOffSomeNodes() {
    std::map<absl::string_view, NodeSamples*> held;
    for (auto& [name, node] : nodes_) {
      if (!node.left_out) held[name] = &node;
    }
    while (held.size() > 1 && bytes_ > memory_bytes_ / 4 * 3) {
      const auto last = held.extract(std::prev(held.end()));
      put_off_ = std::string(last.key());
      bytes_ -= last.mapped()->bytes;
      *last.mapped() = {.left_out = true};
    }
    if (bytes_ <= memory_bytes_) return absl::OkStatus();
    return absl::OutOfRangeError(absl::StrCat("the samples of ", held.begin()->first,
                                              " alone take over ", FormatSize(memory_bytes_),
                                              "; ask for less time, or fewer resources"));
  }

  SampleChoice& choice_;
  const LogReader& log_;
  LayoutCache& layouts_;
  const std::string first_;
  const size_t memory_bytes_;
  std::optional<std::string> put_off_;
  absl::node_hash_map<std::string, NodeSamples> nodes_;
  absl::flat_hash_map<std::string, Source> sources_;  // By dictionary.
  size_t bytes_ = 0;
  v1::Report head_;
  std::vector<uint64_t> numbers_;
};

// Fetching a page takes as long as adding it up, so another thread fetches the next meanwhile.
absl::Status ReadAhead(Store& store, LogRange range, StillWanted wanted, StatsPass& pass) {
  std::vector<LogEntry> spent;
  ASSIGN_OR_RETURN(std::vector<LogEntry> page, store.ReadLog(range));
  while (!page.empty()) {
    RETURN_IF_ERROR(wanted());
    range.after = page.back().position;
    auto next = std::async([&] { return store.ReadLog(range, std::move(spent)); });
    for (const LogEntry& entry : page) RETURN_IF_ERROR(pass.Add(entry));
    ASSIGN_OR_RETURN(std::vector<LogEntry> fetched, next.get());
    spent = std::exchange(page, std::move(fetched));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ComputeStats(const LogReader& log, IndexFollower& follower,
                          const v1::StatsQuery& query, const NodeFilter& filter, StillWanted wanted,
                          absl::FunctionRef<absl::Status(v1::StatsRow)> take, size_t memory_bytes) {
  ASSIGN_OR_RETURN(const ResourceSet resources, ResourcesOf(query));
  SampleChoice choice = {query, resources, Period::Of(query)};
  std::vector<LogRange> ranges, phase_ranges;
  RETURN_IF_ERROR(follower.Read(wanted, [&](const AnalysisIndex& index) {
    choice.FindJob(index);
    ranges = RangesOf(index.samples(), choice.period);
    if (!query.by_phase() && query.phases().empty()) return;
    choice.timelines.emplace(
        filter, choice.period, query.job(),
        absl::flat_hash_set<std::string>(query.phases().begin(), query.phases().end()));
    phase_ranges = choice.timelines->TakeUnmarked(index);
  }));
  if (choice.timelines) RETURN_IF_ERROR(choice.timelines->ReadMarked(log, phase_ranges, wanted));
  for (LogRange& range : ranges) range.nodes = filter.names();
  for (std::optional<std::string> first = ""; first;) {
    StatsPass pass(choice, log, follower.layouts(), *first, memory_bytes);
    for (const LogRange& range : ranges) {
      RETURN_IF_ERROR(ReadAhead(log.store(), range, wanted, pass));
    }
    RETURN_IF_ERROR(pass.Describe(take));
    first = pass.put_off();
  }
  return absl::OkStatus();
}

}  // namespace vitals
