// Finds the newest events of any nodes, without reading through all that the store holds.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include <string>
#include <vector>

#include "collector/ingest/core.h"
#include "collector/query/queries.h"

namespace vitals {

// It reads only when asked, so a collector whose page is never opened pays nothing. For one thread
// at a time.
class EventIndex {
 public:
  static constexpr size_t kMostEvents = 50;

  explicit EventIndex(Core core) : core_(std::move(core)) {}

  // Reads on for about `budget`. False if there is more.
  absl::StatusOr<bool> CatchUp(absl::Duration budget);
  // Newest first, with those of the whole fleet. `count` is at most kMostEvents. With no
  // filter, a node that joined with no finding is left out, since thousands do so at once.
  absl::StatusOr<std::vector<v1::Event>> Newest(const NodeFilter& filter, size_t count) const;

 private:
  using Positions = std::vector<int64_t>;  // The last kMostEvents.

  void Add(const v1::Event& event);

  const Core core_;
  int64_t through_ = 0;
  Positions all_, of_fleet_;
  absl::flat_hash_map<std::string, Positions> of_node_;
};

}  // namespace vitals
