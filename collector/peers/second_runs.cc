#include "collector/peers/second_runs.h"

namespace vitals {
namespace {

constexpr int kMostAsksAtOnce = 4;
// A node in service whose runs give no figure is not kept measuring for ever.
constexpr int kMostAsksInService = 3;

}  // namespace

void SecondRuns::Ask(const std::map<std::string, WantedRuns>& wanted, absl::Time now) {
  std::erase_if(asked_, [&](const auto& entry) { return !wanted.contains(entry.first); });
  int asks = 0;
  for (const auto& [node, runs] : wanted) {
    bool away = false, drained = false;
    fleet_.Visit(node, [&](const v1::NodeState& state) {
      away = !state.away().empty();
      drained = state.drain().state() == v1::DrainStatus::DRAINED ||
                state.fleet_drain().state() == v1::DrainStatus::DRAINED;
    });
    std::set<std::string> checks = runs.to_confirm;
    if (drained) checks.insert(runs.to_clear.begin(), runs.to_clear.end());
    Asked& asked = asked_[node];
    if (asked.checks != checks) asked = {checks};
    if (checks.empty() || away || absl::AbsDuration(now - asked.time) < retry_ ||
        (!drained && asked.times >= kMostAsksInService)) {
      continue;
    }
    v1::SweepRequest request;
    request.set_deep(true);
    request.set_when_idle(true);
    request.mutable_only()->Add(checks.begin(), checks.end());
    if (!daemons_.Ask(node, request, nullptr)) continue;
    asked.time = now;
    ++asked.times;
    if (++asks == kMostAsksAtOnce) return;
  }
}

}  // namespace vitals
