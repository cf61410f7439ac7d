// How reports, clears and forgetting move what Peers knows.
#include <absl/algorithm/container.h>

#include <ranges>
#include <tuple>

#include "checks/deep/codes.h"
#include "checks/report/categories.h"
#include "collector/fleet/outline.h"
#include "collector/peers/peers.h"
#include "collector/peers/series_rules.h"
#include "collector/peers/suspects.h"

namespace vitals {
namespace {

// Of the texts that are kept for each series, and that admission does not limit.
constexpr size_t kMostFigureTextBytes = 1024;

bool IsComparable(const v1::Measurement& figure) {
  const size_t text_bytes = figure.unit().size() + figure.method().size() +
                            figure.device_key().size() + figure.uuid().size();
  if (text_bytes > kMostFigureTextBytes) return false;
  const Category* category = FindCategory(figure.category());
  return category != &kUtilization && !figure.category().empty() && figure.not_judged().empty() &&
         IsUsableValue(figure.value()) &&
         (category == nullptr || figure.unit().empty() || figure.unit() == category->unit);
}

auto SubjectOfFigure(const v1::Measurement& figure) {
  return std::tuple(figure.category(), figure.name(), figure.device(), OtherEnd(figure));
}

// A site's check may run beside a job. So may the copies on a node's free GPUs, which share
// switches and memory with its busy ones.
bool MayHaveBeenContended(const v1::Report& report, const v1::Measurement& figure) {
  return !IsDeepCheck(figure.check()) ||
         (figure.check() == kHostToDevice.check &&
          absl::c_any_of(report.statements(), [&](const v1::Statement& statement) {
            return statement.check() == figure.check() &&
                   statement.code() == DeepCode("gpu-not-tested").name;
          }));
}

// Returns whether anything changed.
bool TakePlatform(const v1::Report& report, FigureSource* source) {
  const Platform stated = {report.driver_version(), report.host().cpu_model(),
                           report.host().kernel_version(), report.host().bios_version()};
  bool changed = false;
  for (auto [now, known] : std::views::zip(stated, source->platform)) {
    if (now.empty() || now == known) continue;
    if (!known.empty()) {
      for (auto& [id, series] : source->series) series.may_condemn = false;
    }
    known = now;
    changed = true;
  }
  return changed;
}

}  // namespace

Peers::Node& Peers::NodeNamed(const std::string& name) {
  const auto [entry, is_new] = nodes_.try_emplace(name);
  if (is_new) {
    entry->second.name = name;
    entry->second.revision = ++revision_;
  }
  return entry->second;
}

void Peers::NoteNews(Node* node) {
  unsettled_.insert(node->name);
  node->has_news = true;
  node->revision = ++revision_;
}

void Peers::DropSeries(FigureSource* source, absl::FunctionRef<bool(const Series&)> matches) {
  absl::erase_if(source->series, [&](auto& entry) {
    if (!matches(entry.second)) return false;
    cohorts_.Remove(&entry.second);
    return true;
  });
}

void Peers::Observe(const v1::Report& report, int64_t arrival_unix_us) {
  Node& node = NodeNamed(report.node());
  const bool imported = report.origin() == v1::Report::IMPORT;
  FigureSource& source = imported ? node.imported : node.live;
  const auto time_of = [&](int64_t stated) {
    return stated <= 0 ? arrival_unix_us : imported ? std::min(stated, arrival_unix_us) : stated;
  };
  TakeInventory(report, time_of(report.time_unix_us()), &node);

  std::vector<const v1::Measurement*> figures;
  for (const v1::Measurement& figure : report.measurements()) {
    if (!IsComparable(figure)) continue;
    figures.push_back(&figure);
    if (!figure.device().empty() && !figure.device_key().empty()) {
      TakeDevice({figure.device(), figure.device_key(), figure.uuid()}, &node, &source);
    }
  }
  if (figures.empty()) return;
  // A live figure supersedes an imported one, whatever the method, unless that is of a later run
  // and comes later.
  std::map<decltype(SubjectOfFigure(*figures[0])), int64_t> live_times;
  if (imported) {
    for (const auto& [id, series] : node.live.series) {
      int64_t& time = live_times[SubjectOfFigure(series.slot->shape)];
      time = std::max(time, series.time_unix_us);
    }
  }
  for (const v1::Measurement* figure : figures) {
    // A live report is one run, whatever times its figures carry.
    const bool own_time = imported && figure->has_time_unix_us();
    const int64_t time = time_of(own_time ? figure->time_unix_us() : report.time_unix_us());
    if (!live_times.empty() && time <= live_times[SubjectOfFigure(*figure)]) continue;
    TakeFigure(*figure, time, imported || !MayHaveBeenContended(report, *figure), &node, &source);
  }
  NoteNews(&node);
  if (imported || node.imported.series.empty()) return;
  std::set<decltype(SubjectOfFigure(*figures[0]))> measured;
  for (const v1::Measurement* figure : figures) measured.insert(SubjectOfFigure(*figure));
  DropSeries(&node.imported, [&](const Series& series) {
    return measured.contains(SubjectOfFigure(series.slot->shape));
  });
}

void Peers::TakeInventory(const v1::Report& report, int64_t time_unix_us, Node* node) {
  const bool imported = report.origin() == v1::Report::IMPORT;
  FigureSource& source = imported ? node->imported : node->live;
  const std::string& hardware = !report.hardware().empty() ? report.hardware()
                                : !source.hardware.empty() ? source.hardware
                                                           : node->live.hardware;
  if (hardware != source.hardware) {
    source.hardware = hardware;
    NoteNews(node);
  }
  if (TakePlatform(report, &source)) NoteNews(node);
  for (const v1::Gpu& gpu : report.gpus()) {
    const Device device = GpuDevice(gpu);
    // When a GPU is lost the rest are renumbered. Only a new figure moves a name to a new address.
    const auto named = source.devices.find(device.name);
    if (named == source.devices.end() || named->second.key == device.key) {
      TakeDevice(device, node, &source);
    }
  }
  for (v1::HeldVersions& held : VersionsIn(report, hardware)) {
    held.set_imported(imported);
    held.set_time_unix_us(imported ? time_unix_us : 0);
    if (skew_.Set(node->name, held)) NoteNews(node);
  }
}

void Peers::TakeDevice(const Device& device, Node* node, FigureSource* source) {
  if (source->devices.size() >= kMaxSeriesPerNode && !source->devices.contains(device.name)) return;
  const auto [entry, is_new] = source->devices.try_emplace(device.name, device);
  Device& known = entry->second;
  // A key that is only the name says nothing of the address.
  const bool moved = known.key != device.key && known.key != known.name;
  if (moved || IsReplacement(known.uuid, device.uuid)) {
    DropSeries(source, [&](const Series& series) {
      const v1::Measurement& shape = series.slot->shape;
      return shape.device() == device.name || shape.peer() == device.name;
    });
  } else if (!is_new && known.key == device.key &&
             (device.uuid.empty() || known.uuid == device.uuid)) {
    return;
  }
  known = device;
  NoteNews(node);
}

void Peers::TakeFigure(const v1::Measurement& figure, int64_t time_unix_us, bool may_condemn,
                       Node* node, FigureSource* source) {
  const size_t id = SeriesId(figure);
  if (source->series.size() >= kMaxSeriesPerNode && !source->series.contains(id)) return;
  const bool imported = source == &node->imported;
  Series& series = source->series[id];
  if (series.slot != nullptr) {
    // One run is never its own confirmation, and an old file is not news.
    const bool same_run =
        time_unix_us == series.time_unix_us && (!imported || figure.value() == series.value);
    if (same_run || (imported && time_unix_us < series.time_unix_us)) return;
    if (!Fits(*series.slot, source->hardware, figure)) {
      const bool same_unit = series.slot->shape.unit() == figure.unit();
      cohorts_.Remove(&series);
      StartAfresh(&series);
      if (!same_unit) series = {};
    }
  }
  series.node = node;
  series.imported = imported;
  series.previous_may_condemn = std::exchange(series.may_condemn, may_condemn);
  series.time_unix_us = time_unix_us;
  if (series.slot == nullptr) {
    cohorts_.Add(&cohorts_.SlotFor(source->hardware, figure), &series);
  } else {
    cohorts_.NoteRun(series);
  }
  RecordRun(figure.value(), &series);
}

void Peers::Clear(const std::string& name, absl::FunctionRef<bool(const v1::Finding&)> covers) {
  if (!nodes_.contains(name)) return;
  Node& node = nodes_.at(name);
  for (FigureSource* source : {&node.live, &node.imported}) {
    absl::flat_hash_set<const Series*> covered;
    for (const Suspect& suspect : FindSuspects(*source)) {
      if (covers(suspect.finding)) covered.insert(suspect.figures.begin(), suspect.figures.end());
    }
    DropSeries(source, [&](const Series& series) { return covered.contains(&series); });
  }
  for (const v1::Finding& finding : skew_.FindingsOf(name)) {
    if (covers(finding)) skew_.Accept(name, finding.code());
  }
  unsettled_.insert(name);
}

void Peers::Forget(const std::string& name) {
  const auto found = nodes_.find(name);
  if (found == nodes_.end()) return;
  for (FigureSource* source : {&found->second.live, &found->second.imported}) {
    DropSeries(source, [](const Series&) { return true; });
  }
  skew_.Forget(name);
  unsettled_.erase(name);
  wanted_runs_.erase(name);
  nodes_.erase(found);
}

}  // namespace vitals
