// The table of utilization.
#pragma once

#include <string>

#include "vitals/v1/analysis.pb.h"

namespace vitals {

// By resource, phase and node. `format` is "text", "json" or "csv"; only text is rounded.
std::string FormatStats(const v1::StatsAnswer& answer, bool by_phase, const std::string& format,
                        bool colour);

}  // namespace vitals
