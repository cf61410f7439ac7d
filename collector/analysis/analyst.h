// Answers questions about the fleet's past.
#pragma once

#include <absl/time/time.h>

#include <memory>
#include <string>

#include "collector/analysis/chart.h"
#include "collector/ingest/core.h"
#include "vitals/v1/collector_config.pb.h"

namespace vitals {

// Thread-safe. An answer reflects every report that was acknowledged before it was asked for.
class Analyst {
 public:
  static absl::StatusOr<std::unique_ptr<Analyst>> Start(const v1::CollectorConfig& config,
                                                        const Core& core);
  explicit Analyst(const Core& core) : core_(core) {}

  // At most `points` for each resource. `until` is not included.
  absl::StatusOr<UtilizationChart> Utilization(const std::string& node, absl::Time since,
                                               absl::Time until, int points) const;

 private:
  const Core core_;
};

}  // namespace vitals
