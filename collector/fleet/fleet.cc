#include "collector/fleet/fleet.h"

namespace vitals {
namespace {

// Raise it when NodeState, or the way it is derived, changes: the log is then replayed.
constexpr uint32_t kSnapshotVersion = 2;

}  // namespace

void Fleet::Restore(v1::Snapshot snapshot) {
  if (snapshot.version() != kSnapshotVersion) return;
  const std::lock_guard lock(mu_);
  latest_ = {snapshot.position(), snapshot.arrival_unix_us()};
  for (v1::NodeState& state : *snapshot.mutable_nodes()) StateOf(state.node()).Swap(&state);
  controls_ = std::make_shared<Controls>(snapshot.controls());
}

v1::Snapshot Fleet::TakeSnapshot() const {
  v1::Snapshot snapshot;
  snapshot.set_version(kSnapshotVersion);
  const std::lock_guard lock(mu_);
  snapshot.set_position(latest_.position);
  snapshot.set_arrival_unix_us(latest_.unix_us);
  for (const auto& [name, state] : nodes_) *snapshot.add_nodes() = state;
  *snapshot.mutable_controls() = controls_->state();
  return snapshot;
}

std::optional<v1::Event> Fleet::Apply(const Outline& outline, const v1::Report& head,
                                      WholeReport whole, Arrival arrival) {
  const std::lock_guard lock(mu_);
  latest_ = {arrival.position, arrival.unix_us};
  return ApplyToNode(outline, head, whole, arrival, &StateOf(outline.frame.node()));
}

std::optional<v1::Event> Fleet::Apply(const v1::Action& action, Arrival arrival) {
  const std::lock_guard lock(mu_);
  latest_ = {arrival.position, arrival.unix_us};
  if (action.node().empty()) return ApplyToFleet(action, arrival);
  v1::NodeState& state = StateOf(action.node());
  std::optional<v1::Event> event = ApplyToNode(action, arrival, &state);
  if (state.node().empty()) {
    in_order_.erase(action.node());
    nodes_.erase(action.node());
  }
  return event;
}

v1::NodeState& Fleet::StateOf(const std::string& node) {
  const auto [found, added] = nodes_.try_emplace(node);
  if (added) in_order_[node] = &found->second;
  return found->second;
}

std::optional<v1::Event> Fleet::ApplyToFleet(const v1::Action& action, Arrival arrival) {
  for (const auto& [node, digest] : action.swept()) {
    if (const auto found = nodes_.find(node); found != nodes_.end())
      found->second.set_swept(digest);
  }
  v1::FleetControls state = controls_->state();
  std::optional<v1::Event> event = ApplyToControls(action, arrival, &state);
  if (event) controls_ = std::make_shared<Controls>(std::move(state));
  return event;
}

std::shared_ptr<const Controls> Fleet::controls() const {
  const std::lock_guard lock(mu_);
  return controls_;
}

Arrival Fleet::latest() const {
  const std::lock_guard lock(mu_);
  return latest_;
}

std::optional<v1::NodeState> Fleet::Find(const std::string& node) const {
  const std::lock_guard lock(mu_);
  const auto found = nodes_.find(node);
  return found == nodes_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<v1::NodeSummary> Fleet::Summaries() const {
  std::vector<v1::NodeSummary> summaries;
  const std::lock_guard lock(mu_);
  summaries.reserve(nodes_.size());
  for (const auto& [name, state] : in_order_) summaries.push_back(Summarize(*state));
  return summaries;
}

void Fleet::ForEach(absl::FunctionRef<void(const v1::NodeState&)> visit) const {
  const std::lock_guard lock(mu_);
  for (const auto& [name, state] : nodes_) visit(state);
}

void Fleet::Visit(const std::string& node,
                  absl::FunctionRef<void(const v1::NodeState&)> visit) const {
  const std::lock_guard lock(mu_);
  if (const auto found = nodes_.find(node); found != nodes_.end()) visit(found->second);
}

}  // namespace vitals
