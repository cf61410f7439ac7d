// What analysis remembers of the log: each node's and each GPU's faults, the jobs, and where the
// samples and phases are. It outlives the entries that it came from.
#pragma once

#include <absl/container/node_hash_map.h>

#include <functional>
#include <string>
#include <vector>

#include "collector/analysis/extents.h"
#include "collector/analysis/job_book.h"

namespace vitals {

// Entries must be added in the order of the log. Not thread-safe.
class AnalysisIndex {
 public:
  // The whole report at a position. Empty if it is gone.
  using ReportAt = std::function<v1::Report(int64_t position)>;

  explicit AnalysisIndex(ReportAt report_at) : report_at_(std::move(report_at)) {}

  void Restore(v1::AnalysisIndex saved);
  std::string Serialize() const;

  // `event` is what the entry changed in the fleet, if anything.
  void AddReport(const LogEntry& entry, const Layout& layout, const v1::Event* event);
  // For an action, and for a report that has expired.
  void AddEvent(const v1::Event& event);
  void PassThrough(int64_t position) { position_ = position; }

  int64_t position() const { return position_; }
  // Rises whenever a fault begins or ends, or a node is drained.
  int64_t changes() const { return changes_; }
  const absl::node_hash_map<std::string, v1::NodeHistory>& nodes() const { return nodes_; }
  // An empty one for a node that is not known.
  const v1::NodeHistory& Node(absl::string_view name) const;
  // By UUID. Only those that have had a fault.
  const absl::node_hash_map<std::string, v1::GpuHistory>& gpus() const { return gpus_; }
  const JobBook& jobs() const { return jobs_; }
  const Extents& samples() const { return samples_; }
  const Extents& phases() const { return phases_; }
  const ReportAt& report_at() const { return report_at_; }

 private:
  v1::NodeHistory& Enter(const std::string& name);
  void NoteTimes(const Skimmed& report);
  void NoteBoot(const Skimmed& report, v1::NodeHistory* node);
  void NoteInventory(const Skimmed& report, v1::NodeHistory* node);
  void NoteFindings(const google::protobuf::RepeatedPtrField<v1::Finding>& findings,
                    const v1::Event& event, int64_t time_unix_us, int64_t gpus_position,
                    v1::NodeHistory* node);
  void TieToGpu(absl::Span<const v1::Report> reports, v1::Episode* episode, v1::NodeHistory* node);
  void Tidy(int64_t now_unix_us);

  const ReportAt report_at_;
  int64_t position_ = 0;
  int64_t tidied_unix_us_ = 0;
  size_t tidied_gpus_ = 0;
  int64_t changes_ = 0;
  absl::node_hash_map<std::string, v1::NodeHistory> nodes_;
  absl::node_hash_map<std::string, v1::GpuHistory> gpus_;
  JobBook jobs_;
  Extents samples_;
  Extents phases_;

  v1::Report head_;  // These two only spare allocations.
  std::vector<uint64_t> numbers_;
};

// Whether a report came from the node, or was imported for it, in that time.
bool WasHeard(const v1::NodeHistory& node, Period period);

}  // namespace vitals
