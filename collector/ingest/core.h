// What the parts above ingest are given: the log, the fleet, and the way to add to the log.
#pragma once

#include <functional>
#include <vector>

#include "collector/fleet/fleet.h"
#include "collector/ingest/log_reader.h"

namespace vitals {

// Cheap to copy. All of it is thread-safe, and outlasts those it is given to.
struct Core {
  Store& store;
  LogReader log;
  const Fleet& fleet;  // Its latest() is the end of the log.
  // Returns once the actions are committed and show in the fleet.
  std::function<absl::Status(std::vector<v1::Action>)> record;
  // The store has the event of every entry up to this position.
  std::function<int64_t()> events_saved_through;
};

}  // namespace vitals
