// The series of the fleet's verdicts, findings and drains.
#pragma once

#include <vector>

#include "collector/export/series/series.h"
#include "collector/fleet/controls.h"
#include "collector/view/nodes.h"
#include "vitals/v1/collector.pb.h"

namespace vitals::telemetry {

inline constexpr Family kNodeVerdict = {"node_verdict", "1 for each node's verdict."};

// Leaves the causes that are among the worst few of some node, so that one node cannot add
// thousands. Gives how many it removed.
size_t LimitCauses(const std::vector<v1::NodeSummary>& nodes, std::vector<Cause>* causes);

void AddFleetSeries(const std::vector<v1::NodeSummary>& nodes, const Controls& controls,
                    Samples* out);

}  // namespace vitals::telemetry
