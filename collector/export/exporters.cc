#include "collector/export/exporters.h"

namespace vitals {

absl::StatusOr<std::unique_ptr<Exporters>> Exporters::Start(const v1::CollectorConfig& /*config*/,
                                                            const Core& /*core*/) {
  return std::make_unique<Exporters>();
}

}  // namespace vitals
