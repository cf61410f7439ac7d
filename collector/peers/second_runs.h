// Asking daemons for the deep runs that would confirm an outlier, or end one.
#pragma once

#include <absl/time/time.h>

#include <map>
#include <set>
#include <string>

#include "collector/control/daemons.h"
#include "collector/fleet/fleet.h"
#include "collector/peers/peers.h"

namespace vitals {

// For one thread. A daemon runs what it is asked only once its node is empty.
class SecondRuns {
 public:
  SecondRuns(const Fleet& fleet, Daemons& daemons, absl::Duration retry)
      : fleet_(fleet), daemons_(daemons), retry_(retry) {}

  // Asks for what is due, of a few nodes at most.
  void Ask(const std::map<std::string, WantedRuns>& wanted, absl::Time now);

 private:
  struct Asked {
    std::set<std::string> checks;
    absl::Time time = absl::InfinitePast();
    int times = 0;
  };

  const Fleet& fleet_;
  Daemons& daemons_;
  const absl::Duration retry_;
  std::map<std::string, Asked> asked_;
};

}  // namespace vitals
