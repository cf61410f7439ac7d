#include "collector/peers/peer_watch.h"

namespace vitals {

absl::StatusOr<std::unique_ptr<PeerWatch>> PeerWatch::Start(const v1::CollectorConfig& /*config*/,
                                                            const Core& /*core*/) {
  return std::make_unique<PeerWatch>();
}

}  // namespace vitals
