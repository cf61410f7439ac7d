#include "collector/view/replay.h"

#include <absl/strings/str_cat.h>

#include <map>
#include <ranges>
#include <tuple>

#include "checks/report/report_text.h"
#include "collector/view/csv.h"
#include "collector/view/offenders.h"
#include "common/host_list.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr int kReplayedNodesShown = 3;

// The finding that the change of verdict hangs on.
const v1::Finding& DecidingFinding(const v1::ReplayChange& change) {
  const bool worse = change.new_verdict() > change.verdict();
  const Findings& list = change.ended().empty() || (worse && !change.findings().empty())
                             ? change.findings()
                             : change.ended();
  return list.empty() ? v1::Finding::default_instance() : list[0];
}

}  // namespace

std::string ReplayText(const v1::ReplayAnswer& answer, bool colour) {
  std::map<std::tuple<bool, v1::Verdict, v1::Verdict, std::string>,
           std::vector<const v1::ReplayChange*>, std::greater<>>
      groups;
  for (const v1::ReplayChange& change : answer.changes()) {
    groups[{change.current(), change.new_verdict(), change.verdict(),
            DecidingFinding(change).code()}]
        .push_back(&change);
  }
  std::string text = absl::StrCat(
      Paint(absl::StrCat(
                answer.changes().empty() ? "no verdict" : Counted(answer.changes_size(), "node"),
                " would change"),
            Colour::kBold, colour),
      ", going by ", Counted(answer.reports(), "report"), " of ", Counted(answer.nodes(), "node"),
      "\n");
  for (const auto& [key, changes] : groups) {
    const auto& [current, after, before, code] = key;
    std::vector<std::string> names;
    for (const v1::ReplayChange* change : changes) names.push_back(change->node());
    Table table;
    for (const v1::ReplayChange* change : changes | std::views::take(kReplayedNodesShown)) {
      const v1::Finding& finding = DecidingFinding(*change);
      table.AddRow({change->node(),
                    finding.device(),
                    Counted(change->reports(), "report"),
                    {"to " + WholeSecond(change->last_unix_us()), Colour::kDim},
                    finding.message()});
    }
    absl::StrAppend(&text, "\n", Paint(VerdictName(before), VerdictColour(before), colour), " -> ",
                    Paint(VerdictName(after), VerdictColour(after), colour),
                    current ? "" : " (in the past)", "  ", Printable(code), "  ",
                    Counted(names.size(), "node"), "  ", Printable(CompressHostList(names)), "\n",
                    table.Render(colour, 2));
  }
  return text;
}

std::string ReplayCsv(const v1::ReplayChange& change) {
  const v1::Finding& finding = DecidingFinding(change);
  return CsvCells({change.node(), VerdictName(change.verdict()), VerdictName(change.new_verdict()),
                   change.current() ? "true" : "false", absl::StrCat(change.reports()),
                   CsvTime(change.first_unix_us()), CsvTime(change.last_unix_us()), finding.code(),
                   finding.device(), finding.message()}) +
         "\n";
}

}  // namespace vitals
