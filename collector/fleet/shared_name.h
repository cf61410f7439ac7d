// Noticing that two machines, or two daemons, report under one name.
#pragma once

#include "collector/fleet/node_state.h"

namespace vitals {

// One machine's boots, and one daemon's spools, follow each other and do not come back. Takes any
// report, and says whether the name has now begun or ceased to be shared.
bool NoteVoice(const v1::Report& frame, Arrival arrival, v1::NodeState* state);

// Sets or clears the finding.
void MoveSharedName(Arrival arrival, v1::NodeState* state);

}  // namespace vitals
