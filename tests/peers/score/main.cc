// Simulates a fleet and prints its score, a name and a value on each line. See bench/peers.py.
#include <iostream>

#include "tests/peers/simulation/simulation.h"

int main(int argc, char** argv) {
  if (argc != 4 || std::stoi(argv[2]) < 100 || std::stoi(argv[3]) < 15) {
    std::cerr << "usage: score_peers SEED NODES DAYS, with at least 100 nodes and 15 days\n";
    return 2;
  }
  const vitals::SimulationScore score =
      vitals::Simulate(std::stoull(argv[1]), std::stoi(argv[2]), std::stoi(argv[3]));
  const auto print = [](const char* name, auto value) {
    std::cout << name << " " << value << "\n";
  };
  const auto list = [&](const char* name, const std::vector<std::string>& cases) {
    print(name, cases.size());
    for (const std::string& one : cases) std::cerr << "    " << name << ": " << one << "\n";
  };
  print("faults", score.faults);
  list("missed", score.missed);
  list("spared", score.spared);
  list("mistaken", score.mistaken);
  list("condemned", score.condemned);
  list("uncleared", score.uncleared);
  print("shared_cause_found", score.shared_cause_found);
  print("other_incidents", score.other_incidents);
  print("figures", score.figures);
  print("judging_seconds", score.judging_seconds);
  print("restoring_seconds", score.restoring_seconds);
  print("saving_seconds", score.saving_seconds);
  print("saved_bytes", score.saved_bytes);
  print("heap_bytes", score.heap_bytes);
}
