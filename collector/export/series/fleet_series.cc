#include "collector/export/series/fleet_series.h"

#include <absl/algorithm/container.h>

#include <functional>
#include <map>
#include <set>

#include "checks/report/standing.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kMaxCodesPerNode = 32;

constexpr Family kNodes = {"nodes", "Nodes by verdict."};
constexpr Family kNodesWithFinding = {"nodes_with_finding",
                                      "Nodes against which a finding with this code stands."};
constexpr Family kNodesDrained = {"nodes_drained",
                                  "Nodes that Vitals holds drained, or would drain."};
constexpr Family kNodesAway = {"nodes_away",
                               "Nodes that Slurm has powered down or in maintenance."};
constexpr Family kBrakeOn = {"brake_on", "1 while the drain brake is on."};
constexpr Family kNodeFindings = {"node_findings",
                                  "Findings with this code that stand against the node."};
constexpr Family kNodeDrained = {"node_drained",
                                 "1 while Vitals holds the node drained, or would drain it."};
constexpr Family kNodeLastSeen = {"node_last_seen_timestamp_seconds",
                                  "When the node's last report arrived."};
constexpr Family kNodeLastDeepPass = {"node_last_deep_pass_timestamp_seconds",
                                      "When the node last passed a deep run; 0 if it never has."};

constexpr std::pair<v1::DrainStatus::State, const char*> kDrainStates[] = {
    {v1::DrainStatus::DRAINED, "drained"}, {v1::DrainStatus::WOULD_DRAIN, "would_drain"}};

using CodeKey = std::pair<std::string, v1::Verdict>;

// How many findings the node has of each of its worst codes.
std::map<CodeKey, int> CountWorstCodes(const v1::NodeSummary& node) {
  std::map<CodeKey, int> counts;
  for (const v1::Finding& finding : node.findings()) {  // Worst first.
    const CodeKey key(LabelValue(finding.code()), finding.verdict());
    if (counts.size() < kMaxCodesPerNode || counts.contains(key)) ++counts[key];
  }
  return counts;
}

void AddNodeSeries(const v1::NodeSummary& node, Samples* out) {
  const std::string& name = node.node();
  out->Add(kNodeVerdict, 1, {{"verdict", VerdictName(node.verdict())}}, name);
  if (node.last_seen_unix_us() != 0) {
    out->Add(kNodeLastSeen, WholeSeconds(node.last_seen_unix_us()), {}, name);
  }
  out->Add(kNodeLastDeepPass, WholeSeconds(node.last_deep_pass_unix_us()), {}, name);
  for (const auto& [state, word] : kDrainStates) {
    if (node.drain().state() == state) out->Add(kNodeDrained, 1, {{"state", word}}, name);
  }
  for (const auto& [key, count] : CountWorstCodes(node)) {
    out->Add(kNodeFindings, count, {{"code", key.first}, {"verdict", VerdictName(key.second)}},
             name);
  }
}

}  // namespace

size_t LimitCauses(const std::vector<v1::NodeSummary>& nodes, std::vector<Cause>* causes) {
  std::set<CodeKey> wanted;
  for (const v1::NodeSummary& node : nodes) {
    if (!IsJudged(node)) continue;
    for (const auto& [key, count] : CountWorstCodes(node)) wanted.insert(key);
  }
  // Of codes that are alike once they are cut, the first stays.
  return std::erase_if(*causes, [&](const Cause& cause) {
    return wanted.erase({LabelValue(cause.code), cause.verdict}) == 0;
  });
}

void AddFleetSeries(const std::vector<v1::NodeSummary>& nodes, const Controls& controls,
                    Samples* out) {
  for (const auto& [verdict, count] : CountVerdicts(nodes)) {
    out->Add(kNodes, count, {{"verdict", VerdictName(verdict)}});
  }
  std::vector<Cause> causes = GroupByCause(nodes);
  LimitCauses(nodes, &causes);
  for (const Cause& cause : causes) {
    out->Add(kNodesWithFinding, cause.cases.size(),
             {{"code", cause.code}, {"verdict", VerdictName(cause.verdict)}});
  }
  for (const auto& [state, word] : kDrainStates) {
    const auto in_state = [&](const auto& node) { return node.drain().state() == state; };
    out->Add(kNodesDrained, absl::c_count_if(nodes, in_state), {{"state", word}});
  }
  out->Add(kNodesAway, absl::c_count_if(nodes, std::not_fn(IsJudged)));
  out->Add(kBrakeOn, controls.braked());
  for (const v1::NodeSummary& node : nodes) {
    if (IsJudged(node)) AddNodeSeries(node, out);
  }
}

}  // namespace vitals::telemetry
