// The phases that each node was in, over some time.
#pragma once

#include <absl/container/node_hash_map.h>
#include <absl/container/node_hash_set.h>

#include <string>
#include <vector>

#include "collector/analysis/index.h"
#include "collector/analysis/scan.h"
#include "collector/query/queries.h"

namespace vitals {

// One node's. Names and jobs point into the Timelines, and equal ones are the same pointer.
class Timeline {
 public:
  struct Stretch {
    auto operator<=>(const Stretch&) const = default;

    int64_t start;
    int64_t end;  // Not included.
    const std::string* name;
    const std::string* job;
  };

  // Each name once, for a sample that was taken during `job`, if that is known. Quickest when the
  // times come in order. Valid until the next call.
  const std::vector<const std::string*>& At(int64_t time, const std::string& job) {
    if (!valid_.Holds(time) || job != valid_job_) LookUp(time, job);
    return names_;
  }

  const std::vector<Stretch>& stretches() const { return stretches_; }  // By start.

 private:
  friend class Timelines;
  void Sort();
  void LookUp(int64_t time, const std::string& job);

  std::vector<Stretch> stretches_;
  size_t sorted_ = 0;
  std::vector<int64_t> reach_;  // The latest end among the stretches so far.
  Period valid_ = {0, 0};
  std::string valid_job_;
  std::vector<const std::string*> names_;
};

class Timelines {
 public:
  // Empty names, or an empty job, let all through. The filter must outlast it.
  Timelines(const NodeFilter& filter, Period period, std::string job,
            absl::flat_hash_set<std::string> names)
      : filter_(filter), period_(period), job_(std::move(job)), names_(std::move(names)) {}

  // Call both, in this order. The first takes the phases that no report ends, and gives the ranges
  // in which the second finds the rest.
  std::vector<LogRange> TakeUnmarked(const AnalysisIndex& index);
  absl::Status ReadMarked(const LogReader& log, std::vector<LogRange> ranges, StillWanted wanted);

  // Null if the node has no phase.
  Timeline* Of(const std::string& node);

 private:
  void Add(const std::string& node, const std::string& job, const v1::Phase& phase);

  const NodeFilter& filter_;
  const Period period_;
  const std::string job_;
  const absl::flat_hash_set<std::string> names_;
  absl::node_hash_set<std::string> texts_;
  absl::node_hash_map<std::string, Timeline> nodes_;
  size_t bytes_ = 0;
};

}  // namespace vitals
