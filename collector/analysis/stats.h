// Statistics of utilization, by node and by phase.
#pragma once

#include <absl/functional/function_ref.h>

#include "collector/analysis/follower.h"
#include "collector/query/queries.h"

namespace vitals {

inline constexpr size_t kStatsMemoryBytes = size_t{256} << 20;

// Gives `take` the rows, in no order. If the samples do not fit in `memory_bytes`, it reads the log
// again for the nodes that had to wait.
absl::Status ComputeStats(const LogReader& log, IndexFollower& follower,
                          const v1::StatsQuery& query, const NodeFilter& filter, StillWanted wanted,
                          absl::FunctionRef<absl::Status(v1::StatsRow)> take,
                          size_t memory_bytes = kStatsMemoryBytes);

}  // namespace vitals
