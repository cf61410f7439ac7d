// Follows the log, compares each node with its peers and its own past, and records what it finds.
#pragma once

#include <absl/time/time.h>

#include <memory>
#include <string>
#include <vector>

#include "collector/ingest/core.h"
#include "vitals/v1/collector_config.pb.h"
#include "vitals/v1/peers.pb.h"

namespace vitals {

class Daemons;

// Thread-safe.
class PeerWatch {
 public:
  static absl::StatusOr<std::unique_ptr<PeerWatch>> Start(const v1::CollectorConfig& config,
                                                          const Core& core, Daemons& daemons);
  // Saves its state.
  ~PeerWatch();

  // Returns once every report acknowledged so far has been judged and its findings show in the
  // fleet. Call it before reading the fleet, or either answer below. It fails after two seconds,
  // or at once if it is far behind; the fleet then shows what was last recorded.
  absl::Status CatchUp() const;
  // Waits this long, however far behind it is.
  absl::Status CatchUp(absl::Duration patience) const;

  bool enabled() const;
  // Worst first.
  std::vector<v1::Outlier> Outliers() const;
  // Each of the node's newest figures among its peers, in order of category, name and device.
  std::vector<v1::Placement> Placements(const std::string& node) const;

 private:
  struct Parts;

  explicit PeerWatch(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace vitals
