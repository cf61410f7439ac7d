// Analyst::Utilization.
#include "collector/analysis/chart.h"

#include <algorithm>
#include <map>

#include "collector/analysis/analyst.h"
#include "collector/analysis/follower.h"
#include "collector/analysis/samples.h"
#include "collector/analysis/timeline.h"
#include "common/host_list.h"

namespace vitals {
namespace {

constexpr int64_t kMostEntriesCharted = 1'500'000;
// A daemon sends four reports a round, so a slice of this many for each node holds a round of it.
constexpr int64_t kSliceEntriesPerNode = 5;
constexpr int64_t kLeastSliceEntries = 2000;
constexpr size_t kMostPhasesCharted = 1000;  // The newest.

struct StepSum {
  void Add(double value) {
    min = count == 0 ? value : std::min(min, value);
    max = count == 0 ? value : std::max(max, value);
    sum += value;
    ++count;
  }

  int64_t count = 0;
  double sum = 0, min = 0, max = 0;
};

void AddPhases(const Timeline& timeline, Period period, UtilizationChart* chart) {
  const absl::Span<const Timeline::Stretch> all = timeline.stretches();
  for (const Timeline::Stretch& stretch : all.last(std::min(all.size(), kMostPhasesCharted))) {
    v1::Phase& phase = chart->phases.emplace_back();
    phase.set_name(*stretch.name);
    phase.set_start_unix_us(std::max(stretch.start, period.since));
    phase.set_end_unix_us(std::min(stretch.end, period.until));
  }
}

}  // namespace

absl::StatusOr<UtilizationChart> Analyst::Utilization(const std::string& node, absl::Time since,
                                                      absl::Time until, int points) const {
  const Period period = {BoundedTime(absl::ToUnixMicros(since)),
                         BoundedTime(absl::ToUnixMicros(until))};
  if (period.since >= period.until || points < 1) {
    return absl::InvalidArgumentError("the range is empty");
  }
  RETURN_IF_ERROR(ValidateNodeName(node));
  ASSIGN_OR_RETURN(const NodeFilter filter, NodeFilter::Of(node));
  UtilizationChart chart = {.step_us = (period.until - period.since - 1) / points + 1};
  const auto wanted = [] { return absl::OkStatus(); };
  Timelines timelines(filter, period, "", {});
  std::vector<LogRange> ranges, phase_ranges;
  RETURN_IF_ERROR(follower_->Read(wanted, [&](const AnalysisIndex& index) {
    if (!index.nodes().contains(node)) return;
    ranges = RangesOf(index.samples(), period);
    phase_ranges = timelines.TakeUnmarked(index);
    const int64_t slice =
        std::max(kLeastSliceEntries, kSliceEntriesPerNode * std::ssize(index.nodes()));
    chart.sampled = ThinRanges(kMostEntriesCharted, slice, &ranges);
    chart.sampled |= ThinRanges(kMostEntriesCharted, slice, &phase_ranges);
  }));
  RETURN_IF_ERROR(timelines.ReadMarked(core_.log, phase_ranges, wanted));
  if (const Timeline* timeline = timelines.Of(node)) AddPhases(*timeline, period, &chart);

  for (LogRange& range : ranges) range.nodes = filter.names();
  std::array<std::map<int64_t, StepSum>, kResources.size()> steps;
  std::vector<uint64_t> numbers;
  const auto add = [&](const Layout::Sample& sample, int64_t time, double value) {
    steps[sample.resource][time - (time - period.since) % chart.step_us].Add(value);
  };
  RETURN_IF_ERROR(ReadRanges(core_.log, ranges, wanted, [&](auto& entry, const auto& decoder) {
    ForEachSample(entry, *follower_->layouts().Of(decoder->dictionary), period, &numbers, add);
    return absl::OkStatus();
  }));
  for (size_t resource = 0; resource < kResources.size(); ++resource) {
    if (steps[resource].empty()) continue;
    auto& series = chart.series.emplace_back(std::string(kResources[resource]));
    for (const auto& [start, step] : steps[resource]) {
      series.points.emplace_back(start, step.sum / step.count, step.min, step.max);
    }
  }
  return chart;
}

}  // namespace vitals
