// The series that tell of the collector itself.
#pragma once

#include <functional>

#include "collector/authority/authority.h"
#include "collector/export/series/series.h"
#include "collector/ingest/recorder.h"

namespace vitals {

// The result refers to all three.
std::function<void(telemetry::Samples*)> CollectorHealth(Store& store, const Authority& authority,
                                                         const IngestCounters& counters);

}  // namespace vitals
