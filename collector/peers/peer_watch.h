// Follows the log, compares each node with its peers and its own past, and records what it finds.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collector/ingest/core.h"
#include "vitals/v1/collector_config.pb.h"
#include "vitals/v1/peers.pb.h"

namespace vitals {

// Thread-safe.
class PeerWatch {
 public:
  static absl::StatusOr<std::unique_ptr<PeerWatch>> Start(const v1::CollectorConfig& config,
                                                          const Core& core);

  // Waits, for a few seconds at most, until every report acknowledged so far has been judged and
  // its findings show in the fleet. Call it before reading the fleet, or either answer below.
  absl::Status CatchUp() const;

  // Worst first.
  std::vector<v1::Outlier> Outliers() const;
  // Each of the node's newest figures among its peers, in order of category, name and device.
  std::vector<v1::Placement> Placements(const std::string& node) const;
};

}  // namespace vitals
