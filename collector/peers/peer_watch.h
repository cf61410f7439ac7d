#pragma once

#include <memory>

#include "collector/ingest/core.h"
#include "vitals/v1/collector_config.pb.h"

namespace vitals {

class PeerWatch {
 public:
  static absl::StatusOr<std::unique_ptr<PeerWatch>> Start(const v1::CollectorConfig& config,
                                                          const Core& core);
};

}  // namespace vitals
