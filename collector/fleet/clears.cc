#include "collector/fleet/clears.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "checks/drain/proof.h"
#include "checks/report/codec.h"
#include "collector/fleet/imports.h"

namespace vitals {
namespace {

// Past either the oldest is given up, and its findings come back with the node's next report.
constexpr int kMostPendingClears = 32;
constexpr size_t kMostPendingClearBytes = 2 * kMaxReportBytes;

template <typename Item, typename Predicate>
void RemoveIf(google::protobuf::RepeatedPtrField<Item>* items, Predicate matches) {
  items->erase(std::remove_if(items->begin(), items->end(), matches), items->end());
}

void LimitPendingClears(v1::NodeState* state) {
  size_t bytes = 0;
  for (const auto& clearance : state->clears()) bytes += clearance.ByteSizeLong();
  while (state->clears_size() > kMostPendingClears ||
         (bytes > kMostPendingClearBytes && state->clears_size() > 1)) {
    bytes -= state->clears(0).ByteSizeLong();
    state->mutable_clears()->DeleteSubrange(0, 1);
  }
}

}  // namespace

bool IsOnDevice(const v1::Finding& finding, const std::string& device) {
  return finding.device() == device || finding.device_key() == device ||
         absl::EqualsIgnoreCase(finding.uuid(), device);
}

Findings FindingsToClear(const v1::NodeState& state, const std::string& device) {
  Findings findings = StandingOf(state);
  if (device.empty()) return findings;
  absl::flat_hash_set<std::string> keys;
  for (const v1::Finding& finding : findings) {
    if (IsOnDevice(finding, device)) keys.insert(finding.device_key());
  }
  RemoveIf(&findings, [&](const v1::Finding& finding) {
    return finding.device_key().empty() ? finding.device() != device
                                        : !keys.contains(finding.device_key());
  });
  return findings;
}

void ApplyClear(const v1::Action& action, Arrival arrival, v1::NodeState* state) {
  v1::Orders::Clearance clearance;
  clearance.set_position(arrival.position);
  clearance.set_by(action.by());
  clearance.set_whole_node(action.device().empty());
  v1::Report clearing;
  clearing.set_origin(v1::Report::CLEAR);
  if (clearance.whole_node()) clearing.add_cleared();
  absl::flat_hash_set<std::string> ended;
  for (const v1::Finding& finding : FindingsToClear(*state, action.device())) {
    ended.insert(FindingId(finding));
    clearing.add_cleared()->add_device_keys(finding.device_key());
    // The fleet's own too, since the node may be waiting for proof after one.
    if (!finding.imported()) *clearance.add_findings() = finding;
  }
  for (Findings* findings : {state->mutable_standing(), state->mutable_fleet_findings()}) {
    RemoveIf(findings, [&](const v1::Finding& f) { return ended.contains(FindingId(f)); });
  }
  state->clear_last_check_unix_us();
  state->set_cleared_position(arrival.position);
  if (state->has_hold()) ApplyProof(clearing, state->standing(), state->mutable_hold());
  if (state->last_live_unix_us() != 0 &&
      (clearance.whole_node() || !clearance.findings().empty())) {
    *state->add_clears() = std::move(clearance);
    LimitPendingClears(state);
  }
}

void ApplyNodesClear(const v1::Report& report, Arrival arrival, v1::NodeState* state) {
  RemoveIf(state->mutable_fleet_findings(), [&](const v1::Finding& f) { return Ends(report, f); });
  state->set_cleared_position(arrival.position);
}

void ScreenReport(v1::Report* report, v1::NodeState* state) {
  absl::flat_hash_map<std::string, const v1::Finding*> cleared;
  for (const v1::Orders::Clearance& clearance : state->clears()) {
    for (const v1::Finding& finding : clearance.findings()) cleared[FindingId(finding)] = &finding;
  }
  // One that stands again has been seen afresh since.
  if (!cleared.empty()) {
    for (const v1::Finding& finding : state->standing()) cleared.erase(FindingId(finding));
  }
  const bool obeys = report->origin() == v1::Report::CLEAR && report->clear_position() != 0;
  RemoveIf(report->mutable_findings(), [&](const v1::Finding& finding) {
    if (finding.check() == kFleetCheck) return true;
    const auto seen = cleared.find(FindingId(finding));
    if (obeys || seen == cleared.end()) return false;
    return finding.check() == kHoldCheck ||
           (finding.carried() && finding.since_unix_us() <= seen->second->since_unix_us() &&
            finding.count() <= seen->second->count());
  });
  if (!obeys) return;
  RemoveIf(state->mutable_clears(), [&](const v1::Orders::Clearance& clearance) {
    return clearance.position() == report->clear_position();
  });
}

}  // namespace vitals
