// The commands that change the fleet, and those that show what they have set.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>

#include "checks/report/json.h"
#include "collector/cli/output.h"
#include "collector/view/csv.h"
#include "collector/view/drains.h"
#include "collector/view/offenders.h"
#include "common/host_list.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

std::string FormatCleared(const v1::ClearResponse& response, const std::string& format) {
  std::string text = format == "csv" ? "node,code,device\n" : "";
  for (const v1::ClearResponse::Node& node : response.nodes()) {
    std::vector<std::string> ended;
    for (const v1::Finding& finding : node.findings()) {
      if (format == "csv") text += CsvCells({node.node(), finding.code(), finding.device()}) + "\n";
      ended.push_back(
          absl::StrCat(finding.code(), finding.device().empty() ? "" : " on ", finding.device()));
    }
    if (format == "json") text += ToJson(node) + "\n";
    if (format != "text") continue;
    const std::string what =
        ended.empty() ? "nothing stood" : "cleared " + absl::StrJoin(ended, ", ");
    absl::StrAppend(&text, node.node(), ": ", Printable(what), "\n");
  }
  return text;
}

std::string FormatMutes(const v1::MuteList& list, const CommandOptions& options) {
  std::string text = options.format == "csv" ? "code,device,nodes,until,by,reason\n" : "";
  Table table;
  table.AddHeader({options.lift ? "lifted" : "muted", "nodes", "until", "by", "reason"});
  for (const v1::FleetMute& muted : list.mutes()) {
    const v1::Mute& mute = muted.mute();
    table.AddRow({MutedWords(mute), muted.nodes().empty() ? "all" : muted.nodes(),
                  WholeSecond(mute.until_unix_us()), mute.by(), mute.reason()});
    if (options.format == "csv") {
      text += CsvCells({mute.code(), mute.device(), muted.nodes(), CsvTime(mute.until_unix_us()),
                        mute.by(), mute.reason()});
    } else {
      text += ToJson(mute);
      const std::string nodes = muted.nodes().empty() ? "null" : JsonString(muted.nodes());
      text.insert(text.size() - 1, R"(,"nodes":)" + nodes);
    }
    text += "\n";
  }
  if (options.format != "text") return text;
  return list.mutes().empty() ? "nothing is muted\n" : table.Render(InColour());
}

void NameTheUnknown(Connection& collector, Selection selection) {
  v1::NodesQuery query;
  query.set_nodes(selection.list);
  std::vector<std::string> known;
  const auto note = [&](const v1::NodePage& page) {
    for (const v1::NodeSummary& node : page.nodes()) known.push_back(node.node());
    return absl::OkStatus();
  };
  if (collector.Read(&Stub::ListNodes, query, Connection::kAnswerLimit, note).ok()) {
    selection.NameTheUnknown(known);
  }
}

std::string BrakeText(const v1::BrakeStatus& brake) {
  const bool on = brake.state() == "on";
  std::string text =
      Paint("The brake is " + brake.state(), on ? Colour::kRed : Colour::kBold, InColour());
  if (on) {
    absl::StrAppend(&text, " since ", WholeSecond(brake.since_unix_us()), ": ",
                    Printable(brake.cause()));
  }
  const auto against = [&](uint32_t count, uint32_t limit) {
    return absl::StrCat(count, " of ", brake.live(), " nodes, limit ", limit);
  };
  Table table;
  table.AddRow(
      {on ? "failing" : "failed within " + DurationText(absl::Seconds(brake.window_seconds())),
       against(brake.failing(), brake.failing_limit()), brake.failing_nodes()});
  table.AddRow({"held drained", against(brake.held(), brake.held_limit()), brake.held_nodes()});
  if (on) {
    table.AddRow(
        {"next: mend or mute the cause, and it lets go; if the nodes should drain, run "
         "'vitals brake --release'"});
  }
  return absl::StrCat(text, "\n", table.Render(InColour(), 2));
}

std::string BrakeCsv(const v1::BrakeStatus& brake) {
  return absl::StrCat(
      "state,since,cause,failing_nodes,held_nodes,live,failing,failing_limit,held,held_limit\n",
      CsvCells({brake.state(), CsvTime(brake.since_unix_us()), brake.cause(), brake.failing_nodes(),
                brake.held_nodes()}),
      ",",
      absl::StrJoin(
          {brake.live(), brake.failing(), brake.failing_limit(), brake.held(), brake.held_limit()},
          ","),
      "\n");
}

}  // namespace

absl::Status ForgetCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(Selection selection, Selection::Of(options));
  v1::ForgetRequest request;
  request.set_nodes(selection.list);
  request.set_reason(ValidUtf8(options.reason));
  ASSIGN_OR_RETURN(const v1::ForgetResponse response, collector.Ask(&Stub::Forget, request));
  const std::vector<std::string> names(response.forgotten().begin(), response.forgotten().end());
  selection.NameTheUnknown(names);
  if (names.empty()) return absl::NotFoundError("nothing was forgotten");
  if (options.format == "json") return Show(ToJson(response) + "\n");
  if (options.format == "csv")
    return Show(absl::StrCat("node\n", absl::StrJoin(names, "\n"), "\n"));
  return Show(absl::StrCat("forgot ", Counted(names.size(), "node"), ": ", HostListLine(names)));
}

absl::Status ClearCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(Selection selection, Selection::Of(options));
  v1::ClearRequest request;
  request.set_nodes(selection.list);
  request.set_device(ValidUtf8(options.device));
  request.set_reason(ValidUtf8(options.reason));
  ASSIGN_OR_RETURN(const v1::ClearResponse response, collector.Ask(&Stub::ClearNodes, request));
  std::vector<std::string> known;
  for (const v1::ClearResponse::Node& node : response.nodes()) known.push_back(node.node());
  selection.NameTheUnknown(known);
  if (known.empty()) return absl::NotFoundError("nothing was cleared");
  return Show(FormatCleared(response, options.format));
}

absl::Status MuteCommand(Connection& collector, const CommandOptions& options) {
  if (options.code.empty()) {
    ASSIGN_OR_RETURN(const v1::MuteList list, collector.Ask(&Stub::ListMutes, v1::MutesQuery()));
    return Show(FormatMutes(list, options));
  }
  ASSIGN_OR_RETURN(Selection selection, Selection::Of(options));
  v1::MuteRequest request;
  request.set_nodes(selection.list);
  request.set_code(ValidUtf8(options.code));
  request.set_device(ValidUtf8(options.device));
  request.set_reason(ValidUtf8(options.reason));
  request.set_lift(options.lift);
  if (options.length) {
    ASSIGN_OR_RETURN(const absl::Duration length, DurationFlag("--for", *options.length));
    request.set_length_ms(absl::ToInt64Milliseconds(length));
  }
  ASSIGN_OR_RETURN(const v1::MuteList changed, collector.Ask(&Stub::ChangeMute, request));
  // A node may be muted before it joins, but the name may as well be a slip.
  if (!selection.list.empty() && !options.lift) NameTheUnknown(collector, std::move(selection));
  return Show(FormatMutes(changed, options));
}

absl::Status BrakeCommand(Connection& collector, const CommandOptions& options) {
  v1::BrakeRequest request;
  request.set_reason(ValidUtf8(options.reason));
  ASSIGN_OR_RETURN(const v1::BrakeStatus brake,
                   collector.Ask(options.release ? &Stub::ReleaseBrake : &Stub::GetBrake, request));
  return Show(options.format == "json"  ? ToJson(brake) + "\n"
              : options.format == "csv" ? BrakeCsv(brake)
                                        : BrakeText(brake));
}

}  // namespace vitals
