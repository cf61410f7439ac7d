// What kind of trouble a finding tells of.
#pragma once

#include "vitals/v1/analysis.pb.h"

namespace vitals {

// Not a finding of any check: the node's boot id has changed.
inline constexpr char kRebooted[] = "node-rebooted";

v1::Clue::Cause CauseOf(const v1::Finding& finding);

// Whether it counts against the node: it is proven, and no job's doing.
bool IsOffence(const v1::Finding& finding);

// Whether it bears on a job's fate all the same.
bool IsWorthNoting(const v1::Finding& finding);

// Whether it tells of something that happened, rather than of a state.
bool IsLogged(const v1::Finding& finding);

}  // namespace vitals
