// Answers questions about the fleet's past.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/time/time.h>

#include <atomic>
#include <memory>
#include <optional>
#include <semaphore>
#include <string>

#include "collector/analysis/chart.h"
#include "collector/analysis/scan.h"
#include "collector/ingest/core.h"
#include "collector/query/queries.h"
#include "common/worker.h"
#include "vitals/v1/analysis.pb.h"
#include "vitals/v1/collector_config.pb.h"

namespace vitals {

class IndexFollower;

// Thread-safe. An answer reflects every report that was acknowledged before it was asked for.
class Analyst {
 public:
  // Follows the log in the background, and never holds up ingest but to save what it has learnt.
  static absl::StatusOr<std::unique_ptr<Analyst>> Start(const v1::CollectorConfig& config,
                                                        const Core& core);
  explicit Analyst(const Core& core);
  ~Analyst();

  // These three are answered from memory.
  absl::StatusOr<v1::OffendersAnswer> Offenders(const v1::OffendersQuery& query,
                                                const NodeFilter& filter, StillWanted wanted) const;
  absl::StatusOr<v1::EvidenceAnswer> Evidence(const v1::EvidenceQuery& query,
                                              StillWanted wanted) const;
  absl::StatusOr<v1::BlameAnswer> Blame(const v1::BlameQuery& query, StillWanted wanted) const;

  // These two read the log, and wait their turn.
  absl::StatusOr<v1::ReplayAnswer> Replay(const v1::ReplayQuery& query, const NodeFilter& filter,
                                          StillWanted wanted);
  absl::Status Stats(const v1::StatsQuery& query, const NodeFilter& filter, StillWanted wanted,
                     absl::FunctionRef<absl::Status(v1::StatsRow)> take);

  // At most `points` for each resource. `until` is not included.
  absl::StatusOr<UtilizationChart> Utilization(const std::string& node, absl::Time since,
                                               absl::Time until, int points) const;

 private:
  static constexpr int kMostScans = 2;

  absl::Status AwaitTurn(StillWanted wanted);

  const Core core_;
  const std::unique_ptr<IndexFollower> follower_;
  std::counting_semaphore<> scans_{kMostScans};
  std::atomic<int> waiting_ = 0;
  std::optional<Worker> worker_;
};

}  // namespace vitals
