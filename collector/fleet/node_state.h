// How one entry in the log moves a node's state. Pure, so replaying the log gives the same state
// and the same events.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>

#include "checks/report/standing.h"
#include "collector/fleet/outline.h"
#include "vitals/v1/collector.pb.h"

namespace vitals {

// Where and when an entry went into the log.
struct Arrival {
  int64_t position = 0;
  int64_t unix_us = 0;
  absl::string_view spool_id;  // Of a report, while it is being applied.
};

// The `check` of the findings that the collector raises.
inline constexpr char kFleetCheck[] = "fleet";

// Unpacks the report, which is slow and seldom needed.
using WholeReport = absl::FunctionRef<v1::Report()>;

// `head` is from Dictionary::UnpackHead. A new node's state is empty. Gives what changed, if
// anything did that an operator would want to know.
std::optional<v1::Event> ApplyToNode(const Outline& outline, const v1::Report& head,
                                     WholeReport whole, Arrival arrival, v1::NodeState* state);

// Forgetting empties the state.
std::optional<v1::Event> ApplyToNode(const v1::Action& action, Arrival arrival,
                                     v1::NodeState* state);

// What the node has reported or imports have shown, and the fleet's findings, worst first.
Findings EvidenceOf(const v1::NodeState& state);
// Those, and the findings that describe the collector's hold.
Findings StandingOf(const v1::NodeState& state);

// Whether it can be the cause of a drain.
bool IsLiveFault(const v1::Finding& finding);
// Whether the node says that it only observes, or that draining is switched off there.
bool OptsOut(const v1::NodeState& state);

// All that stands, with the node's silence, worst first.
v1::NodeSummary Summarize(const v1::NodeState& state);

}  // namespace vitals
