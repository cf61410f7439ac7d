// The parts of a running collector that HTTP shows.
#pragma once

#include "collector/authority/authority.h"
#include "collector/ingest/core.h"
#include "collector/ingest/recorder.h"

namespace vitals {

class Analyst;
class Exporters;
class PeerWatch;

struct Observed : Core {
  const Authority& authority;
  const IngestCounters& counters;
  PeerWatch& peers;
  Analyst& analyst;
  Exporters& exporters;
};

}  // namespace vitals
