// Shared causes: many nodes on which one code began at one time.
#pragma once

#include <absl/time/time.h>

#include <string>
#include <vector>

#include "vitals/v1/collector.pb.h"
#include "vitals/v1/peers.pb.h"

namespace vitals {

// Among the standing findings, each burst in which one code began on five or more nodes within ten
// minutes. A burst goes on for as long as it keeps up that rate. A node counts once for a code, and
// not at all while it is away. Worst first, then the largest.
std::vector<v1::Incident> FindIncidents(const std::vector<v1::NodeSummary>& nodes);

// A paragraph for each. Empty if there are none.
std::string IncidentsText(const std::vector<v1::Incident>& incidents, absl::Time now, bool colour);
// Counts, then each with one node's message and the code's own action.
std::string IncidentsInFull(const std::vector<v1::Incident>& incidents, absl::Time now,
                            bool colour);

inline constexpr char kIncidentCsvHeader[] = "code,verdict,count,nodes,first,last,message,action\n";
std::string IncidentCsv(const v1::Incident& incident);

}  // namespace vitals
