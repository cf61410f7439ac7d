#include "collector/query/queries.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <map>
#include <set>
#include <utility>

#include "collector/ingest/log_reader.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr size_t kQueryCacheBytes = size_t{128} << 20;

// The newest of each series, in the order in which the series were first seen.
class NewestMeasurements {
 public:
  // Reports are added oldest first. Within one, the measurements' own times decide.
  void Add(v1::Report* report) {
    std::set<std::string> in_report;
    for (v1::Measurement& measurement : *report->mutable_measurements()) {
      if (!measurement.has_time_unix_us()) measurement.set_time_unix_us(report->time_unix_us());
      const std::string key = SeriesKey(measurement);
      v1::Measurement*& kept = by_series_[key];
      if (kept == nullptr) kept = newest_.Add();
      if (in_report.insert(key).second || measurement.time_unix_us() >= kept->time_unix_us()) {
        *kept = std::move(measurement);
      }
    }
  }
  google::protobuf::RepeatedPtrField<v1::Measurement> Take() { return std::move(newest_); }

 private:
  google::protobuf::RepeatedPtrField<v1::Measurement> newest_;
  std::map<std::string, v1::Measurement*> by_series_;
};

}  // namespace

absl::StatusOr<NodeFilter> NodeFilter::Of(absl::string_view host_list) {
  NodeFilter filter;
  if (host_list.empty()) return filter;
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(host_list));
  if (names.empty()) return absl::InvalidArgumentError("the host list names no node");
  filter.names_.insert(names.begin(), names.end());
  return filter;
}

bool NodeFilter::Concerns(const v1::Event& event) const {
  if (!event.node().empty()) return Passes(event.node());
  if (names_.empty() || event.nodes().empty()) return true;
  return absl::c_any_of(ExpandHostList(event.nodes()).value_or(std::vector<std::string>()),
                        [&](const std::string& node) { return Passes(node); });
}

absl::StatusOr<v1::NodeDetail> DescribeNode(const Fleet& fleet, Store& store,
                                            const std::string& node) {
  const std::optional<v1::NodeState> state = fleet.Find(node);
  if (!state) {
    return absl::NotFoundError(absl::StrCat(
        "no node named '", Excerpt(node), "' has reported; 'vitals nodes' lists those that have"));
  }
  const v1::NodeSummary summary = Summarize(*state);
  v1::NodeDetail detail;
  detail.set_node(node);
  detail.set_verdict(summary.verdict());
  detail.set_last_seen_unix_us(summary.last_seen_unix_us());
  detail.set_hardware(summary.hardware());
  *detail.mutable_findings() = summary.findings();
  detail.set_away(summary.away());
  detail.set_last_deep_pass_unix_us(summary.last_deep_pass_unix_us());
  if (state->drain().state() != v1::DrainStatus::IN_SERVICE)
    *detail.mutable_drain() = state->drain();
  if (state->fleet_drain().state() != v1::DrainStatus::IN_SERVICE) {
    *detail.mutable_fleet_drain() = state->fleet_drain();
  }
  v1::Restraints restraints = fleet.controls()->RestraintsFor(node, absl::Now());
  detail.mutable_mutes()->Swap(restraints.mutable_mutes());
  detail.set_brake_cause(restraints.brake_cause());
  detail.set_pending_clears(state->clears_size());

  std::set<std::pair<int64_t, int64_t>> oldest_first;
  for (const v1::NodeState::Holder& holder : state->holders()) {
    oldest_first.emplace(holder.order_unix_us(), holder.position());
  }
  NewestMeasurements measurements;
  const auto take = [&](v1::Report report) {
    measurements.Add(&report);
    if (!report.gpus().empty()) {
      detail.mutable_gpus()->Swap(report.mutable_gpus());
      detail.set_gpus_time_unix_us(report.time_unix_us());
      detail.set_driver_version(report.driver_version());
      detail.set_cuda_version(report.cuda_version());
    }
    return absl::OkStatus();
  };
  for (const auto& [order, position] : oldest_first) {
    RETURN_IF_ERROR(ReadReports(store, {.after = position - 1, .through = position}, {}, take));
  }
  *detail.mutable_measurements() = measurements.Take();
  return detail;
}

absl::Status ReadReports(Store& store, LogRange range, const NodeFilter& filter,
                         absl::FunctionRef<absl::Status(v1::Report)> take) {
  DictionaryCache dictionaries(store, kQueryCacheBytes);
  range.nodes = filter.names();
  return LogReader(store, dictionaries)
      .Read(range, [&](const LogEntry& entry, const auto& decoder) {
        if (entry.action) return absl::OkStatus();
        ASSIGN_OR_RETURN(v1::Report report, UnpackEntry(entry, *decoder));
        return take(std::move(report));
      });
}

}  // namespace vitals
