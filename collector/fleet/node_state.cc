#include "collector/fleet/node_state.h"

#include <absl/algorithm/container.h>

#include <algorithm>
#include <utility>

#include "checks/code.h"
#include "checks/device.h"
#include "checks/drain/proof.h"
#include "checks/report/standing.h"
#include "collector/fleet/changes.h"
#include "collector/fleet/clears.h"
#include "collector/fleet/imports.h"
#include "collector/fleet/shared_name.h"

namespace vitals {
namespace {

constexpr int kMaxHoldersPerCategory = 16;
constexpr int kMaxHolders = 256;
constexpr Code kNothingRan = GeneralCode("nothing-ran");

// Notes that this report is now the newest to hold these figures, unless it is an older import.
void NoteHolder(const Outline::Series& series, int64_t position, int64_t order_unix_us, bool live,
                v1::NodeState* state) {
  v1::NodeState::Holder* holder = nullptr;
  v1::NodeState::Holder* oldest = nullptr;
  int in_category = 0;
  for (v1::NodeState::Holder& other : *state->mutable_holders()) {
    if (other.category() != series.category) continue;
    ++in_category;
    if (other.series() == series.hash) holder = &other;
    if (oldest == nullptr || other.order_unix_us() < oldest->order_unix_us()) oldest = &other;
  }
  if (holder == nullptr) {
    const bool room = in_category < kMaxHoldersPerCategory && state->holders_size() < kMaxHolders;
    holder = room ? state->add_holders() : oldest;
  }
  if (holder == nullptr) return;
  if (!live && holder->position() != 0 && holder->order_unix_us() > order_unix_us) return;
  holder->set_category(series.category);
  holder->set_series(series.hash);
  holder->set_position(position);
  holder->set_order_unix_us(order_unix_us);
}

bool IsDaemonsPromise(const v1::Report& frame) {
  return frame.interval_seconds() > 0 && frame.origin() != v1::Report::IMPORT &&
         frame.origin() != v1::Report::SAMPLE;
}

// Whether an import is all that is known of the node since that time.
bool IsNewestWord(int64_t order_unix_us, const v1::NodeState& state) {
  return state.last_live_unix_us() == 0 &&
         absl::c_all_of(state.settlements(), [&](const auto& settlement) {
           return settlement.order_unix_us() <= order_unix_us;
         });
}

bool IsDeepPass(const Outline& outline, const v1::Report& head) {
  return outline.deep_ran && !outline.deep_failed &&
         absl::c_none_of(head.findings(), [](const v1::Finding& finding) {
           return finding.verdict() >= v1::UNKNOWN && IsDeepCheck(finding.check());
         });
}

// A GPU passes when a deep check has measured it, and none has failed on it or on the whole node.
// One that is no longer in the node is forgotten.
void NoteGpuPasses(const v1::Report& report, Arrival arrival, v1::NodeState* state) {
  if (report.gpus().empty()) return;
  auto earlier = std::exchange(*state->mutable_gpu_deep_pass_unix_us(), {});
  for (const v1::Gpu& gpu : report.gpus()) {
    const Device device = GpuDevice(gpu);
    const bool measured = absl::c_any_of(report.measurements(), [&](const auto& figure) {
      return figure.device() == device.name && IsDeepCheck(figure.check());
    });
    const bool failed = absl::c_any_of(report.findings(), [&](const v1::Finding& finding) {
      return finding.verdict() >= v1::UNKNOWN && IsDeepCheck(finding.check()) &&
             (finding.device_key().empty() || finding.device_key() == device.key);
    });
    const int64_t passed = measured && !failed ? arrival.unix_us : earlier[gpu.uuid()];
    if (passed != 0) (*state->mutable_gpu_deep_pass_unix_us())[gpu.uuid()] = passed;
  }
}

void NoteArrival(const Outline& outline, const v1::Report& head, Arrival arrival,
                 int64_t order_unix_us, v1::NodeState* state) {
  const v1::Report& frame = outline.frame;
  const bool live = frame.origin() != v1::Report::IMPORT;
  state->set_node(frame.node());
  state->set_last_seen_unix_us(arrival.unix_us);
  if (live) state->set_last_live_unix_us(arrival.unix_us);
  if (live && outline.ran && RunsChecks(frame.origin())) {
    if (!head.partial()) state->set_last_check_unix_us(arrival.unix_us);
    if (IsDeepPass(outline, head)) state->set_last_deep_pass_unix_us(arrival.unix_us);
  }
  if (frame.origin() == v1::Report::CLEAR) state->clear_last_check_unix_us();
  if (IsDaemonsPromise(frame)) {
    state->set_last_daemon_unix_us(arrival.unix_us);
    state->set_interval_seconds(frame.interval_seconds());
  }
  if (!frame.hardware().empty() &&
      (live || state->hardware().empty() || IsNewestWord(order_unix_us, *state))) {
    state->set_hardware(frame.hardware());
  }
  for (const Outline::Series& series : outline.series) {
    NoteHolder(series, arrival.position, order_unix_us, live, state);
  }
}

void MoveFindings(const Outline& outline, const v1::Report& head, Arrival arrival,
                  int64_t order_unix_us, v1::NodeState* state) {
  const v1::Report& frame = outline.frame;
  if (state->silence_kind() == v1::Action::DAEMON_SILENT ? IsDaemonsPromise(frame)
                                                         : frame.origin() != v1::Report::IMPORT) {
    state->clear_silence();
    state->clear_silence_kind();
  }
  if (frame.origin() != v1::Report::SAMPLE) {
    v1::Report report = frame;
    report.MergeFrom(head);
    if (frame.origin() == v1::Report::IMPORT) {
      ApplyImport(std::move(report), frame, order_unix_us, state);
    } else {
      ScreenReport(&report, state);
      if (state->has_shared_name()) {  // What one has passed says nothing of the other.
        report.clear_checks();
        report.clear_gpus();
      }
      ApplyReport(report, state->mutable_standing());
      if (IsNodesClear(report)) ApplyNodesClear(report, arrival, state);
    }
    LimitFindings(state->mutable_standing());
    if (outline.ran && frame.origin() != v1::Report::CLEAR) state->set_checked(true);
  }

  if (state->checked()) {
    state->clear_unchecked();
    return;
  }
  if (!state->has_unchecked()) {
    *state->mutable_unchecked() = OwnFinding(kNothingRan, "no check has run yet", arrival);
  }
  for (const v1::Finding& finding : head.findings()) {
    if (finding.code() == kNothingRan.name) {
      state->mutable_unchecked()->set_message(finding.message());
    }
  }
}

void MoveHold(const Outline& outline, const v1::Report& head, WholeReport whole,
              v1::NodeState* state) {
  // A node that obeys a clear says nothing new, and the hold may be younger than that clear.
  const bool cleared = outline.frame.origin() == v1::Report::CLEAR && head.clear_position() == 0;
  if (cleared ? state->has_hold() : outline.deep_ran && !state->hold().validations().empty()) {
    ApplyProof(whole(), EvidenceOf(*state), state->mutable_hold());
  }
}

// A node reports its drain only when that changes, and one that has lost its state knows of no
// change. But Slurm has given it a job, and nothing stands that could drain it.
bool IsPlainlyInService(const v1::Report& frame, const v1::NodeState& state) {
  return frame.origin() == v1::Report::PROLOG && state.clears().empty() &&
         absl::c_none_of(EvidenceOf(state), [](const v1::Finding& finding) {
           return finding.verdict() == v1::UNHEALTHY && !finding.imported();
         });
}

void MoveOwnDrain(const Outline& outline, const v1::Report& head, v1::NodeState* state,
                  v1::Event* event) {
  v1::DrainStatus status = head.drain();
  if (!head.has_drain()) {
    if (!IsPlainlyInService(outline.frame, *state)) return;
    status.set_by("prolog");
  }
  MoveDrainStatus(status, state->mutable_drain(), event);
}

}  // namespace

std::optional<v1::Event> ApplyToNode(const Outline& outline, const v1::Report& head,
                                     WholeReport whole, Arrival arrival, v1::NodeState* state) {
  const v1::Report::Origin origin = outline.frame.origin();
  const bool imported = origin == v1::Report::IMPORT;
  const int64_t order_unix_us = imported && head.time_unix_us() != 0
                                    ? std::min(head.time_unix_us(), arrival.unix_us)
                                    : arrival.unix_us;
  if (outline.deep_ran && !outline.deep_failed && !imported) NoteGpuPasses(whole(), arrival, state);
  const bool sharing_changed = NoteVoice(outline.frame, arrival, state);
  // Nearly every report says that a healthy node is still healthy.
  if (!sharing_changed && state->checked() && state->standing().empty() && !state->has_silence() &&
      head.findings().empty() && head.dropped_reports() == 0 && !imported &&
      origin != v1::Report::CLEAR && !head.has_drain() && state->hold().validations().empty() &&
      state->drain().state() == v1::DrainStatus::IN_SERVICE) {
    NoteArrival(outline, head, arrival, order_unix_us, state);
    return std::nullopt;
  }

  const v1::NodeSummary before = Summarize(*state);
  const bool was_silent = state->has_silence();
  NoteArrival(outline, head, arrival, order_unix_us, state);
  MoveSharedName(arrival, state);
  MoveFindings(outline, head, arrival, order_unix_us, state);
  if (!imported && !state->has_shared_name()) MoveHold(outline, head, whole, state);
  v1::Event event = Difference(before, Summarize(*state), arrival);
  NoteGrounds(event, head.findings(), state);
  NoteFailure(before, event, state);
  if (!imported) MoveOwnDrain(outline, head, state, &event);
  event.set_dropped_reports(head.dropped_reports());
  if (imported) {
    event.set_message("imported from " + (head.source().empty() ? "a file" : head.source()));
  }
  if (origin == v1::Report::CLEAR && (head.clear_position() == 0 || !event.ended().empty())) {
    event.set_kind(v1::Event::CLEARED);
    event.set_by(head.cleared_by());
  } else if (head.dropped_reports() > 0) {
    event.set_kind(v1::Event::DROPPED);
  } else if (before.last_seen_unix_us() == 0) {
    event.set_kind(v1::Event::JOINED);
  } else if (was_silent && !state->has_silence()) {
    event.set_kind(v1::Event::RETURNED);
  }
  return IfAnyChange(std::move(event));
}

Findings EvidenceOf(const v1::NodeState& state) {
  Findings findings = state.standing();
  if (!state.fleet_findings().empty()) {
    findings.MergeFrom(state.fleet_findings());
    SortWorstFirst(&findings);
  }
  return findings;
}

Findings StandingOf(const v1::NodeState& state) {
  Findings findings = EvidenceOf(state);
  if (!state.hold().held()) return findings;
  for (const v1::Finding& pending : HoldFindings(state.hold(), findings)) {
    if (absl::c_none_of(findings, [&](const auto& other) { return SameFinding(other, pending); })) {
      *findings.Add() = pending;
    }
  }
  SortWorstFirst(&findings);
  return findings;
}

bool IsLiveFault(const v1::Finding& finding) {
  return finding.verdict() == v1::UNHEALTHY && !finding.imported() && finding.check() != kHoldCheck;
}

bool OptsOut(const v1::NodeState& state) {
  return state.drain().restraint() == v1::DrainStatus::OBSERVED ||
         state.drain().restraint() == v1::DrainStatus::SWITCHED_OFF;
}

v1::NodeSummary Summarize(const v1::NodeState& state) {
  v1::NodeSummary summary;
  if (state.node().empty()) return summary;
  summary.set_node(state.node());
  summary.set_last_seen_unix_us(state.last_seen_unix_us());
  summary.set_hardware(state.hardware());
  summary.set_away(state.away());
  summary.set_last_deep_pass_unix_us(state.last_deep_pass_unix_us());
  for (const v1::DrainStatus* status : {&state.drain(), &state.fleet_drain()}) {
    if (status->state() != v1::DrainStatus::IN_SERVICE &&
        summary.drain().state() != v1::DrainStatus::DRAINED) {
      *summary.mutable_drain() = *status;
    }
  }
  Findings& findings = *summary.mutable_findings();
  findings = StandingOf(state);
  if (state.has_unchecked() && findings.empty()) *findings.Add() = state.unchecked();
  if (state.has_silence()) *findings.Add() = state.silence();
  if (state.has_shared_name()) *findings.Add() = state.shared_name();
  if (state.has_silence() || state.has_shared_name()) SortWorstFirst(&findings);
  summary.set_verdict(WorstVerdict(findings));
  return summary;
}

}  // namespace vitals
