// A seeded, synthetic fleet with known faults, scored against what Vitals finds in it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace vitals {

struct SimulationScore {
  int faults = 0;                      // Each is one device of one node.
  std::vector<std::string> missed;     // Faults with no finding on that device while they lasted.
  std::vector<std::string> spared;     // Devices 30% slow or more that were never unhealthy.
  std::vector<std::string> mistaken;   // Good devices that ever had a finding.
  std::vector<std::string> condemned;  // Good nodes that were ever unhealthy.
  std::vector<std::string> uncleared;  // Repaired devices with a finding at the end.
  bool shared_cause_found = false;     // As one incident, with exactly its nodes.
  int other_incidents = 0;
  int64_t figures = 0;
  double judging_seconds = 0;  // Of CPU, as are those below. In Observe and Settle.
  double saving_seconds = 0;
  double restoring_seconds = 0;
  int64_t saved_bytes = 0;
  int64_t heap_bytes = 0;  // That Peers holds at the end.
};

// Wants at least 100 nodes and 15 days.
SimulationScore Simulate(uint64_t seed, int nodes, int days);

}  // namespace vitals
