// The fleet, and one node, as people read them.
#pragma once

#include <absl/time/time.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "vitals/v1/collector.pb.h"

namespace vitals {

// The nodes against which one code stands with one verdict. It points into the summaries.
struct Cause {
  struct Case {
    const v1::NodeSummary* node;
    std::vector<const v1::Finding*> findings;
  };

  v1::Verdict verdict;
  std::string code;
  std::vector<Case> cases;
};

// Host lists under headings, for what is no verdict.
using NodeGroups = std::map<std::string, std::vector<std::string>>;

// "5m".
std::string AgeOf(int64_t unix_us, absl::Time now);
// "for 5m", or "imported, 5m old".
std::string AgeOfFinding(const v1::Finding& finding, absl::Time now);
// What Slurm or a sweep has made of the nodes, whatever their verdicts.
NodeGroups StateGroups(const std::vector<v1::NodeSummary>& nodes);
// Names the healthy nodes that have long sent nothing. Empty if there are none.
std::string StaleNote(const std::vector<v1::NodeSummary>& nodes, absl::Time now);
// Its hardware, its driver, when it was last seen, and so on.
std::vector<std::string> NodeFacts(const v1::NodeDetail& node, absl::Time now);

// False for a node that Slurm has set aside, and for one of which a sweep has nothing to say. Such
// a node is shown apart, and counts under no verdict or cause.
bool IsJudged(const v1::NodeSummary& node);

// "busy", "late" and so on. Empty outside a sweep.
std::string SweepWord(v1::NodeSummary::SweepOutcome outcome);

// Worst first, then the most widespread. A node with several causes is under each.
std::vector<Cause> GroupByCause(const std::vector<v1::NodeSummary>& nodes);

// All four verdicts, worst first.
std::map<v1::Verdict, int, std::greater<>> CountVerdicts(const std::vector<v1::NodeSummary>& nodes);

// Counts, then each cause with its nodes and the next action, then the healthy nodes, then those
// that are drained, away or not swept.
std::string NodesText(const std::vector<v1::NodeSummary>& nodes, absl::Time now, bool colour);

// A row for each node, in the order given.
std::string DeepPassesText(const std::vector<v1::NodeSummary>& nodes, absl::Time now, bool colour);

std::string NodeText(const v1::NodeDetail& node, absl::Time now, bool colour);

}  // namespace vitals
