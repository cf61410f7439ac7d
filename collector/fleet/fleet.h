// The state of every node, derived from the log.
#pragma once

#include <absl/container/node_hash_map.h>
#include <absl/functional/function_ref.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "collector/fleet/controls.h"
#include "collector/fleet/node_state.h"
#include "common/text.h"

namespace vitals {

// Thread-safe. Entries must be applied in the order of the log.
class Fleet {
 public:
  // Starts from a snapshot. One of another version is passed over, which leaves the fleet empty
  // and at the start of the log.
  void Restore(v1::Snapshot snapshot);
  v1::Snapshot TakeSnapshot() const;

  std::optional<v1::Event> Apply(const Outline& outline, const v1::Report& head, WholeReport whole,
                                 Arrival arrival);
  std::optional<v1::Event> Apply(const v1::Action& action, Arrival arrival);

  // The last entry applied.
  Arrival latest() const;
  std::optional<v1::NodeState> Find(const std::string& node) const;
  std::shared_ptr<const Controls> controls() const;
  // In natural order of name.
  std::vector<v1::NodeSummary> Summaries() const;
  // Holds up ingest while it runs, so `visit` must be quick.
  void ForEach(absl::FunctionRef<void(const v1::NodeState&)> visit) const;
  // Likewise, for one node if it is known.
  void Visit(const std::string& node, absl::FunctionRef<void(const v1::NodeState&)> visit) const;

 private:
  struct NameOrder {
    bool operator()(const std::string& a, const std::string& b) const { return NaturalLess(a, b); }
  };

  v1::NodeState& StateOf(const std::string& node);
  std::optional<v1::Event> ApplyToFleet(const v1::Action& action, Arrival arrival);

  mutable std::mutex mu_;
  std::map<std::string, const v1::NodeState*, NameOrder> in_order_;          // Guarded by mu_.
  absl::node_hash_map<std::string, v1::NodeState> nodes_;                    // Guarded by mu_.
  Arrival latest_;                                                           // Guarded by mu_.
  std::shared_ptr<const Controls> controls_ = std::make_shared<Controls>();  // Guarded by mu_.
};

}  // namespace vitals
