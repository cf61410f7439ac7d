#include "collector/fleet/orders.h"

namespace vitals {
namespace {

// When a mute of many nodes ends, the brake must reach them before they drain.
constexpr absl::Duration kMuteOverrun = absl::Seconds(2);

// A node acts on what it is told, and an import must never drain one.
Findings LiveOnly(const Findings& findings) {
  Findings live;
  for (const v1::Finding& finding : findings) {
    if (!finding.imported()) *live.Add() = finding;
  }
  return live;
}

}  // namespace

v1::Orders OrdersFor(const Fleet& fleet, const std::string& node, absl::Time now) {
  v1::Orders orders;
  orders.set_now_unix_us(absl::ToUnixMicros(now));
  *orders.mutable_restraints() = fleet.controls()->RestraintsFor(node, now);
  for (v1::Mute& mute : *orders.mutable_restraints()->mutable_mutes()) {
    mute.set_until_unix_us(mute.until_unix_us() + absl::ToInt64Microseconds(kMuteOverrun));
  }
  fleet.Visit(node, [&](const v1::NodeState& state) {
    *orders.mutable_clears() = state.clears();
    *orders.mutable_findings() = LiveOnly(state.fleet_findings());
  });
  return orders;
}

Findings ReportedFindings(const Fleet& fleet, const std::string& node) {
  Findings findings;
  fleet.Visit(node, [&](const v1::NodeState& state) { findings = LiveOnly(state.standing()); });
  return findings;
}

}  // namespace vitals
