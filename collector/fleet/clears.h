// An operator's `vitals clear`, from the collector's log to the node's obedience. All of it is
// pure.
#pragma once

#include <string>

#include "collector/fleet/node_state.h"

namespace vitals {

// What a clear would end. `device` is as shown, or a key or a UUID; empty means the whole node.
Findings FindingsToClear(const v1::NodeState& state, const std::string& device);

// Ends those findings, and leaves an order for the node to do the same.
void ApplyClear(const v1::Action& action, Arrival arrival, v1::NodeState* state);

// Takes out of a live report what it cannot speak for: findings that it only carries from before a
// clear which the node has yet to obey, and the collector's own. Notes a clear that it obeys.
void ScreenReport(v1::Report* report, v1::NodeState* state);

// Whether an operator's name for a device, which is not empty, is that of the finding's.
bool IsOnDevice(const v1::Finding& finding, const std::string& device);

// Whether the report is of `vitals-agent clear`, and not of a node that obeys the collector's.
inline bool IsNodesClear(const v1::Report& report) {
  return report.origin() == v1::Report::CLEAR && report.clear_position() == 0;
}

// Such a report ends the fleet's findings that it covers, as it does the node's own.
void ApplyNodesClear(const v1::Report& report, Arrival arrival, v1::NodeState* state);

}  // namespace vitals
