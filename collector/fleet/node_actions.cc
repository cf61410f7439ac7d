// How an action moves a node's state.
#include <absl/container/flat_hash_map.h>

#include "checks/report/codec.h"
#include "collector/fleet/changes.h"
#include "collector/fleet/clears.h"
#include "collector/fleet/imports.h"
#include "collector/fleet/node_state.h"

namespace vitals {
namespace {

void SetFleetFindings(const Findings& raised, Arrival arrival, v1::NodeState* state) {
  absl::flat_hash_map<std::string, int64_t> since;
  for (const v1::Finding& finding : state->fleet_findings()) {
    if (!finding.imported()) since[FindingId(finding)] = finding.since_unix_us();
  }
  v1::Report report;
  for (v1::Finding finding : raised) {
    finding.set_check(kFleetCheck);
    if (!finding.imported()) {
      finding.set_since_unix_us(
          since.try_emplace(FindingId(finding), arrival.unix_us).first->second);
    }
    *report.add_findings() = std::move(finding);
  }
  state->clear_fleet_findings();
  ApplyReport(report, state->mutable_fleet_findings());
  LimitFindings(state->mutable_fleet_findings());
}

void SetAway(const v1::Action& action, Arrival arrival, v1::NodeState* state) {
  if (state->last_seen_unix_us() == 0) {
    *state->mutable_unchecked() =
        OwnFinding(GeneralCode("nothing-ran"), "no check has run yet", arrival);
  }
  state->set_node(action.node());
  state->set_away(action.message());
  state->set_back_unix_us(arrival.unix_us);
  state->clear_silence();
  state->clear_silence_kind();
}

// Gives the kind of event, with whatever else the difference in findings does not show.
v1::Event MoveByAction(const v1::Action& action, Arrival arrival, v1::NodeState* state) {
  const bool known = !state->node().empty();
  v1::Event event;
  event.set_message(action.message());
  switch (action.kind()) {
    case v1::Action::FORGET:
      state->Clear();
      if (known) event.set_kind(v1::Event::FORGOTTEN);
      break;
    case v1::Action::DAEMON_SILENT:
    case v1::Action::NODE_SILENT:
      if (state->has_silence() || !state->away().empty()) break;
      state->set_node(action.node());
      state->set_silence_kind(action.kind());
      *state->mutable_silence() = OwnFinding(GeneralCode("node-silent"), action.message(), arrival);
      event.set_kind(v1::Event::SILENT);
      event.clear_message();
      break;
    case v1::Action::FLEET_FINDINGS:
      if (!known || action.judged_position() < state->cleared_position()) break;
      SetFleetFindings(action.findings(), arrival, state);
      break;
    case v1::Action::CLEAR:
      if (!known) break;
      ApplyClear(action, arrival, state);
      event.set_kind(v1::Event::CLEARED);
      break;
    case v1::Action::AWAY:
      if (state->away() == action.message()) break;
      SetAway(action, arrival, state);
      event.set_kind(state->away().empty() ? v1::Event::BACK : v1::Event::AWAY);
      break;
    case v1::Action::HOLD:
      if (!known || StableBytes(state->hold()) != StableBytes(action.previous_hold())) break;
      *state->mutable_hold() = action.hold();
      if (action.has_drain()) MoveDrainStatus(action.drain(), state->mutable_fleet_drain(), &event);
      break;
    default:
      break;
  }
  return event;
}

}  // namespace

std::optional<v1::Event> ApplyToNode(const v1::Action& action, Arrival arrival,
                                     v1::NodeState* state) {
  const v1::NodeSummary before = Summarize(*state);
  v1::Event event = MoveByAction(action, arrival, state);
  event.MergeFrom(Difference(before, Summarize(*state), arrival));
  NoteGrounds(event, {}, state);
  NoteFailure(before, event, state);
  event.set_node(action.node());
  event.set_by(action.by());
  return IfAnyChange(std::move(event));
}

}  // namespace vitals
