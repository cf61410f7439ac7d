#include "collector/analysis/analyst.h"

namespace vitals {

absl::StatusOr<std::unique_ptr<Analyst>> Analyst::Start(const v1::CollectorConfig& /*config*/,
                                                        const Core& /*core*/) {
  return std::make_unique<Analyst>();
}

}  // namespace vitals
