#include "collector/peers/peer_watch.h"

namespace vitals {

absl::StatusOr<std::unique_ptr<PeerWatch>> PeerWatch::Start(const v1::CollectorConfig& /*config*/,
                                                            const Core& /*core*/) {
  return std::make_unique<PeerWatch>();
}

absl::Status PeerWatch::CatchUp() const { return absl::OkStatus(); }

std::vector<v1::Outlier> PeerWatch::Outliers() const { return {}; }

std::vector<v1::Placement> PeerWatch::Placements(const std::string& /*node*/) const { return {}; }

}  // namespace vitals
