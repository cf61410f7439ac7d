// The collector's test rig, as exporters see it.
#pragma once

#include <absl/time/clock.h>

#include "collector/export/series/newest.h"
#include "tests/collector/rig.h"

namespace vitals::telemetry {

using ::testing::Contains;
using ::testing::Not;
using ::testing::Pair;

struct ExportRig : Rig {
  ExportRig() { now = absl::Now(); }

  Core core() {
    return {*store, LogReader(*store, *ledger->dictionaries()), *fleet, nullptr,
            [this] { return ledger->events_saved_through(); }};
  }

  // A live check with these fields.
  void Check(const std::string& fields, const std::string& node = "n1") {
    now += absl::Seconds(1);
    Send({With(GpuRun(node, "p", v1::Report::CHECK, now), fields)});
  }
};

}  // namespace vitals::telemetry
