#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <ranges>
#include <set>

#include "collector/export/series/fleet_series.h"
#include "collector/view/drains.h"
#include "collector/view/incidents.h"
#include "collector/view/nodes.h"
#include "collector/web/answers.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

using Summaries = std::vector<v1::NodeSummary>;

constexpr size_t kPageCases = 3;
constexpr size_t kPageCasesOfOneCode = 500;
constexpr size_t kCellNotes = 8;
constexpr size_t kPageActions = 3;
constexpr size_t kFleetEvents = 20;
constexpr size_t kMostAbsentListed = 10000;
constexpr char kAwayState[] = "away";

std::string StateOf(const v1::NodeSummary& node) {
  return IsJudged(node) ? VerdictName(node.verdict()) : kAwayState;
}

std::vector<std::string> NamesOf(const Summaries& nodes) {
  return nodes | std::views::transform(&v1::NodeSummary::node) | std::ranges::to<std::vector>();
}

PageJson NodeSet(const std::vector<std::string>& names) {
  return {{"count", names.size()}, {"list", CompressHostList(names)}};
}

struct Searched {
  NodeFilter filter;
  PageJson absent = NodeSet({});  // Named, but not in the fleet.
};

// Leaves in `nodes` those that the host list names. A lone word that is no node's name finds the
// names that contain it.
absl::StatusOr<Searched> SearchNodes(const std::string& text, Summaries* nodes) {
  const auto contains = [lower = absl::AsciiStrToLower(text)](const std::string& name) {
    return absl::StrContains(absl::AsciiStrToLower(name), lower);
  };
  const std::vector<std::string> all = NamesOf(*nodes);
  const bool part = ValidateNodeName(text).ok() && !std::ranges::contains(all, text) &&
                    absl::c_any_of(all, contains);
  ASSIGN_OR_RETURN(NodeFilter filter,
                   NodeFilter::Of(part ? absl::StrJoin(all | std::views::filter(contains) |
                                                           std::ranges::to<std::vector>(),
                                                       ",")
                                       : text));
  if (filter.names() == nullptr) return Searched();
  std::erase_if(*nodes, [&](const auto& node) { return !filter.Passes(node.node()); });
  if (const size_t count = filter.names()->size() - nodes->size(); count > kMostAbsentListed) {
    return Searched{std::move(filter), {{"count", count}, {"list", ""}}};
  }
  absl::flat_hash_set<std::string> absent = *filter.names();
  for (const v1::NodeSummary& node : *nodes) absent.erase(node.node());
  return Searched{std::move(filter), NodeSet({absent.begin(), absent.end()})};
}

PageJson CountsAnswer(const Summaries& nodes) {
  PageJson counts = PageJson::array();
  size_t away = nodes.size();
  for (const auto& [verdict, count] : CountVerdicts(nodes)) {
    counts.push_back({{"state", VerdictName(verdict)}, {"count", count}});
    away -= count;
  }
  if (away > 0) counts.push_back({{"state", kAwayState}, {"count", away}});
  return counts;
}

PageJson MapCell(const v1::NodeSummary& node, bool chosen) {
  PageJson cell;
  cell["name"] = node.node();
  cell["state"] = StateOf(node);
  std::vector<std::string> notes;
  if (!node.away().empty()) notes.push_back(node.away());
  for (const v1::Finding& finding : node.findings()) {
    if (std::ranges::contains(notes, finding.code())) continue;
    notes.push_back(notes.size() < kCellNotes ? finding.code() : "...");
    if (notes.size() > kCellNotes) break;
  }
  if (node.has_drain()) notes.push_back(DrainWords(node.drain().state(), node.drain().restraint()));
  if (!notes.empty()) cell["note"] = absl::StrJoin(notes, ", ");
  if (!chosen) cell["faded"] = true;
  return cell;
}

PageJson CauseAnswer(const Cause& cause, size_t most_cases, absl::Time now) {
  std::vector<std::string> names;
  std::set<std::string> actions;
  PageJson cases = PageJson::array();
  for (const Cause::Case& one : cause.cases) {
    names.push_back(one.node->node());
    for (const v1::Finding* finding : one.findings) {
      if (!finding->action().empty() && actions.size() < kPageActions) {
        actions.insert(finding->action());
      }
    }
    if (cases.size() == most_cases) continue;
    const v1::Finding& first = *one.findings.front();
    cases.push_back({{"node", one.node->node()},
                     {"device", first.device()},
                     {"others", one.findings.size() - 1},
                     {"age", AgeOfFinding(first, now)},
                     {"message", first.message()}});
  }
  return {{"verdict", VerdictName(cause.verdict)},
          {"code", cause.code},
          {"nodes", NodeSet(names)},
          {"cases", std::move(cases)},
          {"actions", actions}};
}

PageJson IncidentAnswer(const v1::Incident& incident, absl::Time now) {
  return {{"verdict", VerdictName(incident.verdict())},
          {"code", incident.code()},
          {"nodes", NodeSet({incident.nodes().begin(), incident.nodes().end()})},
          {"age", AgeOf(incident.first_unix_us(), now)}};
}

}  // namespace

absl::StatusOr<PageJson> FleetAnswer(const Observed& observed, EventIndex& events,
                                     const HttpFields& query, absl::Time now) {
  const std::string text(absl::StripAsciiWhitespace(query.Get("nodes")));
  const std::string state = query.Get("verdict"), code = query.Get("code");
  if (!state.empty() && state != kAwayState && !ParseVerdict(state)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", Excerpt(state), "' is not one of healthy, degraded, unknown, unhealthy and away"));
  }
  Summaries nodes = observed.fleet.Summaries();
  ASSIGN_OR_RETURN(const Searched searched, SearchNodes(text, &nodes));
  PageJson answer = {
      {"total", nodes.size()}, {"counts", CountsAnswer(nodes)}, {"absent", searched.absent}};
  for (const char* list : {"map", "incidents", "causes", "groups"}) {
    answer[list] = PageJson::array();
  }

  const auto chosen = [&](const v1::NodeSummary& node) {
    return (state.empty() || StateOf(node) == state) &&
           (code.empty() ||
            (IsJudged(node) && std::ranges::contains(node.findings(), code, &v1::Finding::code)));
  };
  for (const v1::NodeSummary& node : nodes) answer["map"].push_back(MapCell(node, chosen(node)));
  std::erase_if(nodes, std::not_fn(chosen));
  answer["chosen"] = NodeSet(NamesOf(nodes));
  for (const v1::Incident& incident : FindIncidents(nodes)) {
    if (!code.empty() && incident.code() != code) continue;
    answer["incidents"].push_back(IncidentAnswer(incident, now));
  }
  std::vector<Cause> causes = GroupByCause(nodes);
  answer["moreCauses"] = code.empty() ? telemetry::LimitCauses(nodes, &causes) : 0;
  for (const Cause& cause : causes) {
    if (!code.empty() && cause.code != code) continue;
    answer["causes"].push_back(
        CauseAnswer(cause, code.empty() ? kPageCases : kPageCasesOfOneCode, now));
  }
  for (const auto& [what, names] : StateGroups(nodes)) {
    answer["groups"].push_back({{"what", what}, {"nodes", NodeSet(names)}});
  }
  answer["stale"] = StaleNote(nodes, now);
  ASSIGN_OR_RETURN(answer["events"], EventsAnswer(events, searched.filter, kFleetEvents, now));
  return answer;
}

}  // namespace vitals
