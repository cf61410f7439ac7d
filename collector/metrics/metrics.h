// The fleet, its newest figures and the collector's own health, in Prometheus' text format.
#pragma once

#include <string>

#include "collector/metrics/observed.h"

namespace vitals {

// The light form leaves out the figures, and so has no series of a single device.
enum class MetricsForm { kFull, kLight };

std::string MetricsText(const Observed& observed, MetricsForm form);

}  // namespace vitals
