// The series of the fleet's verdicts, findings and drains.
#pragma once

#include <vector>

#include "collector/export/series/series.h"
#include "collector/fleet/controls.h"
#include "vitals/v1/collector.pb.h"

namespace vitals::telemetry {

inline constexpr Family kNodeVerdict = {"node_verdict", "1 for each node's verdict."};

void AddFleetSeries(const std::vector<v1::NodeSummary>& nodes, const Controls& controls,
                    Samples* out);

}  // namespace vitals::telemetry
