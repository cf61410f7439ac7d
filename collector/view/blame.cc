#include "collector/view/blame.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <ranges>

#include "checks/report/standing.h"
#include "collector/view/csv.h"
#include "collector/view/offenders.h"
#include "common/host_list.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr size_t kSuspectsShown = 20;
constexpr size_t kNotedShown = 5;
constexpr int kCluesShown = 4;

std::string CauseWord(const v1::Clue& clue) {
  return absl::AsciiStrToLower(v1::Clue::Cause_Name(clue.cause()));
}

std::string ClueRemark(const v1::Clue& clue) {
  return clue.other_gpu() ? "not the job's GPU"
         : clue.shared()  ? "on most nodes"
         : clue.earlier() ? "began earlier"
                          : "";
}

bool AnyClue(const v1::BlameAnswer& answer, bool (*test)(const v1::Clue&)) {
  return std::ranges::any_of(
      answer.nodes(), [&](const auto& node) { return std::ranges::any_of(node.clues(), test); });
}

// How long before or after the job's end.
std::string ClueTime(const v1::BlameAnswer& answer, const v1::Clue& clue) {
  if (answer.end_unix_us() == 0) return WholeSecond(clue.time_unix_us());
  const absl::Duration after =
      absl::FromUnixMicros(clue.time_unix_us()) - absl::FromUnixMicros(answer.end_unix_us());
  if (absl::AbsDuration(after) < absl::Seconds(1)) return "at the end";
  return FormatAge(absl::AbsDuration(after)) +
         (after < absl::ZeroDuration() ? " before" : " after");
}

std::string BlameHeadline(const v1::BlameAnswer& answer) {
  const std::string end = WholeSecond(answer.end_unix_us());
  std::string text =
      absl::StrCat("Job ", answer.job(),
                   answer.state() == v1::BlameAnswer::RUNNING     ? " is running"
                   : answer.state() == v1::BlameAnswer::FAILED    ? " failed at " + end
                   : answer.state() == v1::BlameAnswer::LAST_SEEN ? " was last seen at " + end
                                                                  : " ended at " + end,
                   " on ", Counted(answer.nodes_size(), "node"));
  if (answer.runs() > 1) {
    absl::StrAppend(&text, " (run ", answer.run(), " of ", answer.runs(), "; --run picks another)");
  }
  return text;
}

std::string BlameSection(const v1::BlameAnswer& answer, v1::BlamedNode::Status status,
                         const Table::Cell& title, size_t shown, bool colour) {
  const std::vector<std::string> names = BlamedNames(answer, status);
  if (names.empty()) return "";
  Table table;
  const auto in_section = [&](const v1::BlamedNode& node) { return node.status() == status; };
  for (const v1::BlamedNode& node :
       answer.nodes() | std::views::filter(in_section) | std::views::take(shown)) {
    for (const v1::Clue& clue : node.clues() | std::views::take(kCluesShown)) {
      const std::string remark = ClueRemark(clue);
      table.AddRow({node.node(),
                    CauseWord(clue),
                    clue.code(),
                    clue.device(),
                    {ClueTime(answer, clue), Colour::kDim},
                    absl::StrCat(remark.empty() ? "" : "(" + remark + ") ", clue.message())});
    }
  }
  if (!table.empty() && names.size() > shown) {
    table.AddRow({absl::StrCat("and ", names.size() - shown, " more")});
  }
  return absl::StrCat("\n", Paint(title.text, title.colour, colour), "  ",
                      Counted(names.size(), "node"), "  ", Printable(CompressHostList(names)), "\n",
                      table.Render(colour, 2));
}

}  // namespace

std::vector<std::string> BlamedNames(const v1::BlameAnswer& answer, v1::BlamedNode::Status status) {
  std::vector<std::string> names;
  for (const v1::BlamedNode& node : answer.nodes()) {
    if (node.status() == status) names.push_back(node.node());
  }
  return names;
}

std::string BlameConclusion(const v1::BlameAnswer& answer) {
  const size_t suspects = BlamedNames(answer, v1::BlamedNode::SUSPECT).size();
  const size_t unheard = BlamedNames(answer, v1::BlamedNode::MISSING_DATA).size();
  if (suspects > 0) {
    const v1::Clue& first =
        answer.nodes(0).clues().empty() ? v1::Clue::default_instance() : answer.nodes(0).clues(0);
    const bool weak = first.cause() != v1::Clue::SILENCE && first.verdict() != v1::UNHEALTHY &&
                      first.verdict() != v1::VERDICT_UNSPECIFIED;
    return absl::StrCat(
        weak ? "Only weak" : "The", " evidence points at ", answer.nodes(0).node(),
        suspects > 1 ? absl::StrCat(" first, and at ", suspects - 1, " more") : "",
        first.shared() ? "; most nodes had the same, so look for a shared cause" : "", ".");
  }
  std::string text = "Nothing points at a node";
  if (AnyClue(answer, [](auto& clue) { return clue.cause() == v1::Clue::APPLICATION; })) {
    text += "; the application itself had errors";
  } else if (AnyClue(answer, [](auto& clue) { return clue.shared(); })) {
    text += "; what most of them had has a shared cause";
  }
  if (unheard > 0) absl::StrAppend(&text, "; but there is no data from ", Counted(unheard, "node"));
  return text + ".";
}

std::string BlameText(const v1::BlameAnswer& answer, bool colour) {
  std::string text = absl::StrCat(Paint(BlameHeadline(answer), Colour::kBold, colour), "\n",
                                  Printable(BlameConclusion(answer)), "\n");
  if (!answer.compared().empty()) {
    absl::StrAppend(&text, "The nodes were compared on ",
                    Printable(absl::StrJoin(answer.compared(), ", ")), ".\n");
  } else if (answer.state() == v1::BlameAnswer::RUNNING) {
    text += "Speeds were not compared: that needs two like nodes that run the daemon.\n";
  }
  using Node = v1::BlamedNode;
  text += BlameSection(answer, Node::SUSPECT, {"suspect", Colour::kRed}, kSuspectsShown, colour);
  text +=
      BlameSection(answer, Node::MISSING_DATA, {"no data", Colour::kMagenta}, kNotedShown, colour);
  text += BlameSection(answer, Node::NOTED, {"noted", Colour::kYellow}, kNotedShown, colour);
  text += BlameSection(answer, Node::CLEAR, {"clear", Colour::kGreen}, 0, colour);
  const std::vector<std::string> suspects = BlamedNames(answer, Node::SUSPECT);
  if (suspects.empty()) return text;
  return absl::StrCat(text, "\n--exclude=", Printable(CompressHostList(suspects)), "\n");
}

std::string BlameCsv(const v1::BlameAnswer& answer) {
  std::string text = "node,status,cause,code,verdict,device,time,remark,message\n";
  for (const v1::BlamedNode& node : answer.nodes()) {
    const std::string start =
        CsvCells({node.node(), absl::AsciiStrToLower(v1::BlamedNode::Status_Name(node.status()))});
    if (node.clues().empty()) absl::StrAppend(&text, start, ",,,,,,,\n");
    for (const v1::Clue& clue : node.clues()) {
      const bool judged = clue.verdict() != v1::VERDICT_UNSPECIFIED;
      absl::StrAppend(
          &text, start, ",",
          CsvCells({CauseWord(clue), clue.code(), judged ? VerdictName(clue.verdict()) : "",
                    clue.device(), CsvTime(clue.time_unix_us()), ClueRemark(clue), clue.message()}),
          "\n");
    }
  }
  return text;
}

}  // namespace vitals
