#include "collector/view/nodes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>
#include <utility>

#include "checks/report/report_text.h"
#include "collector/view/drains.h"
#include "collector/view/incidents.h"
#include "common/host_list.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr size_t kCasesShown = 3;
constexpr absl::Duration kStale = absl::Hours(24);

std::string PaintedVerdict(v1::Verdict verdict, bool colour) {
  return Paint(VerdictName(verdict), VerdictColour(verdict), colour);
}

// Away, or passed over by a sweep with nothing standing against it.
NodeGroups UnjudgedNodes(const std::vector<v1::NodeSummary>& nodes) {
  NodeGroups groups;
  for (const v1::NodeSummary& node : nodes) {
    if (IsJudged(node)) continue;
    groups[node.away().empty() ? SweepWord(node.sweep()) : node.away()].push_back(node.node());
  }
  return groups;
}

std::string CountsLine(const std::vector<v1::NodeSummary>& nodes, bool colour) {
  std::vector<std::string> counts;
  for (const auto& [verdict, count] : CountVerdicts(nodes)) {
    if (count > 0) counts.push_back(absl::StrCat(count, " ", PaintedVerdict(verdict, colour)));
  }
  for (const auto& [why, names] : UnjudgedNodes(nodes)) {
    counts.push_back(absl::StrCat(names.size(), " ", Printable(why)));
  }
  return absl::StrCat(Paint(Counted(nodes.size(), "node"), Colour::kBold, colour),
                      counts.empty() ? "" : ": ", absl::StrJoin(counts, ", "), "\n");
}

std::string NamesLine(absl::string_view heading, const std::vector<std::string>& names) {
  return absl::StrCat(heading, "  ", Counted(names.size(), "node"), "  ",
                      Printable(CompressHostList(names)), "\n");
}

std::string GroupHeading(v1::Verdict verdict, absl::string_view code,
                         const std::vector<std::string>& names, bool colour) {
  return NamesLine(absl::StrCat("\n", PaintedVerdict(verdict, colour), code.empty() ? "" : "  ",
                                Paint(code, Colour::kBold, colour)),
                   names);
}

std::string StatesText(const std::vector<v1::NodeSummary>& nodes, bool colour) {
  const NodeGroups groups = StateGroups(nodes);
  std::string text = groups.empty() ? "" : "\n";
  for (const auto& [state, names] : groups) {
    text += NamesLine(Paint(state, Colour::kBold, colour), names);
  }
  return text;
}

std::vector<Table::Cell> CaseRow(const Cause::Case& shown, absl::Time now) {
  const v1::Finding& first = *shown.findings.front();
  const size_t others = shown.findings.size() - 1;
  return {shown.node->node(),
          absl::StrCat(first.device(), others > 0 ? absl::StrCat(" +", others) : ""),
          {AgeOfFinding(first, now), Colour::kDim},
          first.message()};
}

std::string CauseText(const Cause& cause, absl::Time now, bool colour) {
  std::vector<std::string> names;
  std::set<std::string> actions;
  Table table;
  for (const Cause::Case& one : cause.cases) {
    names.push_back(one.node->node());
    if (names.size() <= kCasesShown) table.AddRow(CaseRow(one, now));
    for (const v1::Finding* finding : one.findings) {
      if (!finding->action().empty() && actions.size() < kCasesShown)
        actions.insert(finding->action());
    }
  }
  std::string text =
      GroupHeading(cause.verdict, cause.code, names, colour) + table.Render(colour, 2);
  if (names.size() > kCasesShown) {
    const std::string rest = absl::StrCat("and ", names.size() - kCasesShown, " more");
    absl::StrAppend(&text, "  ", Paint(rest, Colour::kDim, colour), "\n");
  }
  for (const std::string& action : actions) {
    absl::StrAppend(&text, "  ", Paint("next:", Colour::kBold, colour), " ", Printable(action),
                    "\n");
  }
  return text;
}

std::string HealthyText(const std::vector<v1::NodeSummary>& nodes, absl::Time now, bool colour) {
  std::vector<std::string> healthy;
  for (const v1::NodeSummary& node : nodes) {
    if (IsJudged(node) && node.verdict() == v1::HEALTHY) healthy.push_back(node.node());
  }
  if (healthy.empty()) return "";
  std::string text = GroupHeading(v1::HEALTHY, "", healthy, colour);
  const std::string note = StaleNote(nodes, now);
  return note.empty() ? text : absl::StrCat(text, "  ", Paint(note, Colour::kDim, colour), "\n");
}

std::string Section(absl::string_view title, const std::string& block, bool colour) {
  return block.empty() ? "" : absl::StrCat("\n", Paint(title, Colour::kBold, colour), "\n", block);
}

// Figures from different runs can be days apart, so each age gets a heading.
std::string MeasurementSections(const v1::NodeDetail& node, absl::Time now, bool colour) {
  std::map<std::string, int64_t> newest;
  for (const v1::Measurement& figure : node.measurements()) {
    int64_t& time = newest.try_emplace(AgeOf(figure.time_unix_us(), now)).first->second;
    time = std::max(time, figure.time_unix_us());
  }
  std::map<int64_t, google::protobuf::RepeatedPtrField<v1::Measurement>, std::greater<>> by_age;
  for (const v1::Measurement& figure : node.measurements()) {
    *by_age[newest[AgeOf(figure.time_unix_us(), now)]].Add() = figure;
  }
  std::string text;
  for (const auto& [time, figures] : by_age) {
    text += Section(absl::StrCat("Measured ", AgeOf(time, now), " ago"),
                    MeasurementsText(figures, colour), colour);
  }
  return text;
}

}  // namespace

std::string AgeOf(int64_t unix_us, absl::Time now) {
  return FormatAge(std::max(now - absl::FromUnixMicros(unix_us), absl::ZeroDuration()));
}

// Nothing is known of an imported finding after the time of its file.
std::string AgeOfFinding(const v1::Finding& finding, absl::Time now) {
  if (finding.since_unix_us() == 0) return "";
  const std::string age = AgeOf(finding.since_unix_us(), now);
  return finding.imported() ? absl::StrCat("imported, ", age, " old") : "for " + age;
}

NodeGroups StateGroups(const std::vector<v1::NodeSummary>& nodes) {
  NodeGroups groups;
  for (const v1::NodeSummary& node : nodes) {
    if (node.has_drain()) {
      groups[DrainWords(node.drain().state(), node.drain().restraint())].push_back(node.node());
    }
    if (!node.away().empty()) {
      groups[node.away()].push_back(node.node());
    } else if (node.sweep() > v1::NodeSummary::CHECKED) {
      groups[SweepWord(node.sweep())].push_back(node.node());
    }
  }
  return groups;
}

// A node without a daemon never goes silent, so its pass can be of any age.
std::string StaleNote(const std::vector<v1::NodeSummary>& nodes, absl::Time now) {
  std::vector<std::string> stale;
  for (const v1::NodeSummary& node : nodes) {
    if (!IsJudged(node) || node.verdict() != v1::HEALTHY) continue;
    if (now - absl::FromUnixMicros(node.last_seen_unix_us()) > kStale) stale.push_back(node.node());
  }
  if (stale.empty()) return "";
  return absl::StrCat("no report for over ", FormatAge(kStale), ": ", CompressHostList(stale));
}

std::vector<std::string> NodeFacts(const v1::NodeDetail& node, absl::Time now) {
  std::vector<std::string> facts;
  if (!node.hardware().empty()) facts.push_back(node.hardware());
  if (!node.driver_version().empty()) facts.push_back("driver " + node.driver_version());
  facts.push_back(node.last_seen_unix_us() == 0
                      ? "never seen"
                      : absl::StrCat("last seen ", AgeOf(node.last_seen_unix_us(), now), " ago"));
  if (node.last_deep_pass_unix_us() != 0) {
    facts.push_back(
        absl::StrCat("last deep pass ", AgeOf(node.last_deep_pass_unix_us(), now), " ago"));
  }
  if (!node.away().empty()) facts.push_back("Slurm says " + node.away());
  return facts;
}

bool IsJudged(const v1::NodeSummary& node) {
  return node.away().empty() && node.verdict() != v1::VERDICT_UNSPECIFIED;
}

std::string SweepWord(v1::NodeSummary::SweepOutcome outcome) {
  return outcome == v1::NodeSummary::NOT_SWEPT
             ? ""
             : absl::AsciiStrToLower(v1::NodeSummary::SweepOutcome_Name(outcome));
}

std::vector<Cause> GroupByCause(const std::vector<v1::NodeSummary>& nodes) {
  std::map<std::pair<v1::Verdict, std::string>, std::vector<Cause::Case>> cases;
  for (const v1::NodeSummary& node : nodes) {
    if (!IsJudged(node)) continue;
    for (const v1::Finding& finding : node.findings()) {
      std::vector<Cause::Case>& like = cases[{finding.verdict(), finding.code()}];
      if (like.empty() || like.back().node != &node) like.push_back({&node});
      like.back().findings.push_back(&finding);
    }
  }
  std::vector<Cause> causes;
  causes.reserve(cases.size());
  for (auto& [key, like] : cases) causes.push_back({key.first, key.second, std::move(like)});
  std::stable_sort(causes.begin(), causes.end(), [](const Cause& a, const Cause& b) {
    return std::pair(a.verdict, a.cases.size()) > std::pair(b.verdict, b.cases.size());
  });
  return causes;
}

std::map<v1::Verdict, int, std::greater<>> CountVerdicts(
    const std::vector<v1::NodeSummary>& nodes) {
  std::map<v1::Verdict, int, std::greater<>> counts = {
      {v1::UNHEALTHY, 0}, {v1::UNKNOWN, 0}, {v1::DEGRADED, 0}, {v1::HEALTHY, 0}};
  for (const v1::NodeSummary& node : nodes) {
    if (IsJudged(node)) ++counts[node.verdict()];
  }
  return counts;
}

std::string NodesText(const std::vector<v1::NodeSummary>& nodes, absl::Time now, bool colour) {
  std::string text = CountsLine(nodes, colour) + IncidentsText(FindIncidents(nodes), now, colour);
  for (const Cause& cause : GroupByCause(nodes)) text += CauseText(cause, now, colour);
  return text + HealthyText(nodes, now, colour) + StatesText(nodes, colour);
}

std::string DeepPassesText(const std::vector<v1::NodeSummary>& nodes, absl::Time now, bool colour) {
  Table table;
  table.AddHeader({"node", "verdict", "last deep pass"});
  for (const v1::NodeSummary& node : nodes) {
    const int64_t passed = node.last_deep_pass_unix_us();
    table.AddRow({node.node(),
                  IsJudged(node)
                      ? Table::Cell(VerdictName(node.verdict()), VerdictColour(node.verdict()))
                      : Table::Cell(node.away()),
                  passed == 0 ? "never" : AgeOf(passed, now) + " ago"});
  }
  return table.Render(colour);
}

std::string NodeText(const v1::NodeDetail& node, absl::Time now, bool colour) {
  v1::Report gpus;
  *gpus.mutable_gpus() = node.gpus();
  Findings findings = node.findings();
  for (v1::Finding& finding : findings) {
    const std::string age = AgeOfFinding(finding, now);
    if (!age.empty()) absl::StrAppend(finding.mutable_message(), " (", age, ")");
  }
  return absl::StrCat(
      Paint(node.node(), Colour::kBold, colour), "  ", PaintedVerdict(node.verdict(), colour), "  ",
      Printable(absl::StrJoin(NodeFacts(node, now), ", ")), "\n",
      Section("Findings", FindingsText(findings, colour), colour),
      Section("Draining", DrainingText(node, now, colour), colour),
      Section(absl::StrCat("GPUs, read ", AgeOf(node.gpus_time_unix_us(), now), " ago"),
              GpusText(gpus, colour), colour),
      MeasurementSections(node, now, colour));
}

}  // namespace vitals
