// The fleet's verdicts and the collector's own health, in Prometheus' text format.
#pragma once

#include <string>

#include "collector/metrics/observed.h"

namespace vitals {

// The light form leaves out the series of single devices.
enum class MetricsForm { kFull, kLight };

std::string MetricsText(const Observed& observed, MetricsForm form);

}  // namespace vitals
