#include "collector/analysis/analyst.h"

#include <algorithm>
#include <map>

#include "checks/report/categories.h"
#include "collector/query/queries.h"
#include "common/status.h"

namespace vitals {

absl::StatusOr<std::unique_ptr<Analyst>> Analyst::Start(const v1::CollectorConfig& /*config*/,
                                                        const Core& core) {
  return std::make_unique<Analyst>(core);
}

absl::StatusOr<UtilizationChart> Analyst::Utilization(const std::string& node, absl::Time since,
                                                      absl::Time until, int points) const {
  const int64_t from = absl::ToUnixMicros(since), to = absl::ToUnixMicros(until);
  if (from >= to || points < 1) return absl::InvalidArgumentError("the range is empty");
  UtilizationChart chart = {.step_us = (to - from - 1) / points + 1};
  std::map<std::string, std::map<int64_t, std::vector<double>>> steps;
  ASSIGN_OR_RETURN(const NodeFilter filter, NodeFilter::Of(node));
  const auto take = [&](const v1::Report& report) {
    for (const v1::Measurement& sample : report.measurements()) {
      const int64_t time =
          sample.has_time_unix_us() ? sample.time_unix_us() : report.time_unix_us();
      if (sample.category() != kUtilization.name || time < from || time >= to) continue;
      steps[sample.name()][time - (time - from) % chart.step_us].push_back(sample.value());
    }
    for (const v1::Phase& phase : report.phases()) {
      if (phase.end_unix_us() != 0) chart.phases.push_back(phase);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      ReadReports(core_.store, {.since_unix_us = from, .until_unix_us = to}, filter, take));
  for (const auto& [resource, values_by_step] : steps) {
    UtilizationChart::Series& series = chart.series.emplace_back(resource);
    for (const auto& [start, values] : values_by_step) {
      const auto [min, max] = std::ranges::minmax(values);
      series.points.emplace_back(
          start, std::ranges::fold_left(values, 0.0, std::plus()) / values.size(), min, max);
    }
  }
  return chart;
}

}  // namespace vitals
