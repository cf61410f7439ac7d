// Asking the daemons to check now.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "collector/control/daemons.h"
#include "collector/ingest/recorder.h"
#include "vitals/v1/operator_service.pb.h"

namespace vitals {

// Returns once every node has a row. `send` gets a page at the start and then several times a
// second, and its failure ends the sweep.
// `judge` is called between a node's answer and its row, to bring the fleet's findings up to date.
absl::Status RunSweep(const v1::SweepQuery& query, const Fleet& fleet, Daemons& daemons,
                      Recorder& recorder, absl::FunctionRef<void()> judge,
                      absl::FunctionRef<absl::Status(const v1::SweepPage&)> send);

}  // namespace vitals
