// The commands that only ask.
#include "collector/cli/commands.h"

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <utility>

#include "checks/report/json.h"
#include "checks/report/standing.h"
#include "collector/cli/output.h"
#include "collector/view/csv.h"
#include "collector/view/drains.h"
#include "collector/view/events.h"
#include "collector/view/nodes.h"
#include "common/host_list.h"
#include "common/program.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr absl::Duration kFollowedPast = absl::Hours(1);

// Which nodes `vitals nodes` shows.
struct NodeTest {
  static absl::StatusOr<NodeTest> Of(const CommandOptions& options) {
    NodeTest test;
    for (const std::string& name : options.verdicts) {
      const std::optional<v1::Verdict> verdict = ParseVerdict(name);
      if (!verdict && !absl::EqualsIgnoreCase(name, "away")) {
        return absl::InvalidArgumentError(
            absl::StrCat("--verdict: '", Excerpt(name),
                         "' is not healthy, degraded, unknown, unhealthy or away"));
      }
      test.verdicts.insert(verdict.value_or(kAway));
    }
    if (options.no_deep_pass_since) {
      ASSIGN_OR_RETURN(test.deep_pass_before,
                       TimeFlag("--no-deep-pass-since", *options.no_deep_pass_since));
    }
    return test;
  }

  bool Passes(const v1::NodeSummary& node) const {
    return (verdicts.empty() || verdicts.contains(IsJudged(node) ? node.verdict() : kAway)) &&
           (!deep_pass_before || node.last_deep_pass_unix_us() == 0 ||
            node.last_deep_pass_unix_us() < *deep_pass_before);
  }

  static constexpr v1::Verdict kAway = v1::VERDICT_UNSPECIFIED;
  absl::flat_hash_set<v1::Verdict> verdicts;
  std::optional<int64_t> deep_pass_before;
};

std::string FormatSpells(const std::vector<v1::DrainSpell>& spells, const std::string& format) {
  if (format == "text") return SpellsText(spells, absl::Now(), InColour());
  std::string text = format == "csv" ? kSpellCsvHeader : "";
  std::vector<std::string> names;
  for (const v1::DrainSpell& spell : spells) {
    if (format == "csv") text += SpellCsv(spell);
    if (format == "json") text += ToJson(spell) + "\n";
    if (format == "hostlist") names.push_back(spell.node());
  }
  return text + HostListLine(names);
}

}  // namespace

absl::Status NodesCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(Selection selection, Selection::Of(options));
  ASSIGN_OR_RETURN(const NodeTest test, NodeTest::Of(options));
  v1::NodesQuery query;
  query.set_nodes(selection.list);
  std::vector<v1::NodeSummary> nodes;
  std::vector<std::string> known;
  std::string banner;
  RETURN_IF_ERROR(
      collector.Read(&Stub::ListNodes, query, Connection::kAnswerLimit, [&](v1::NodePage& page) {
        if (options.format == "text") banner += BrakeBanner(page.brake_cause(), InColour());
        for (v1::NodeSummary& node : *page.mutable_nodes()) {
          known.push_back(node.node());
          if (test.Passes(node)) nodes.push_back(std::move(node));
        }
        return absl::OkStatus();
      }));
  selection.NameTheUnknown(known);
  if (known.empty() && selection.list.empty() && options.format == "text") {
    Log("nothing has reported yet; on a node, run 'vitals-agent check --collector HOST "
        "--credentials FILE'");
  }
  if (options.by_deep_pass || options.no_deep_pass_since) {
    absl::c_stable_sort(nodes, [](const auto& a, const auto& b) {
      return a.last_deep_pass_unix_us() < b.last_deep_pass_unix_us();
    });
    if (options.format == "text") return Show(DeepPassesText(nodes, absl::Now(), InColour()));
  }
  return Show(banner + FormatNodes(nodes, options.format));
}

absl::Status NodeCommand(Connection& collector, const CommandOptions& options) {
  if (options.evidence) return EvidenceCommand(collector, options);
  v1::NodeQuery query;
  RETURN_IF_ERROR(ValidateNodeName(options.nodes.front()));
  query.set_node(options.nodes.front());
  ASSIGN_OR_RETURN(v1::NodeDetail node, collector.Ask(&Stub::GetNode, query));
  if (options.format == "text") return Show(NodeText(node, absl::Now(), InColour()));
  if (options.format == "json") return Show(NodeJsonLine(node));
  v1::Report newest;
  newest.set_node(node.node());
  newest.set_verdict(node.verdict());
  newest.mutable_measurements()->Swap(node.mutable_measurements());
  return Show(kReportCsvHeader + ReportCsv(newest));
}

absl::Status EventsCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(const Selection selection, Selection::Of(options));
  v1::EventsQuery query;
  query.set_nodes(selection.list);
  query.set_follow(options.follow);
  if (options.since) {
    ASSIGN_OR_RETURN(const int64_t since, TimeFlag("--since", *options.since));
    query.set_since_unix_us(since);
  } else if (options.follow) {
    query.set_since_unix_us(absl::ToUnixMicros(absl::Now() - kFollowedPast));
  }
  bool answered = false, lost = false;
  const auto show = [&](const v1::EventPage& page) {
    if (std::exchange(lost, false)) Log("following again");
    std::string text =
        !std::exchange(answered, true) && options.format == "csv" ? kEventCsvHeader : "";
    for (const v1::Event& event : page.events()) {
      query.set_after_position(event.position());
      text += options.format == "json"  ? ToJson(event) + "\n"
              : options.format == "csv" ? EventCsv(event)
                                        : EventText(event, InColour());
    }
    return Show(text);
  };
  while (true) {
    absl::Status status = collector.Read(&Stub::ListEvents, query, absl::InfiniteDuration(), show);
    const bool unreachable = absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
                             absl::IsCancelled(status);
    if (status.ok() && query.after_position() == 0 && options.format == "text") Log("no events");
    if (!options.follow || !answered || !unreachable) return status;
    if (!std::exchange(lost, true)) Log(status.message(), "; trying again");
    absl::SleepFor(absl::Seconds(1));
  }
}

absl::Status DrainsCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(const Selection selection, Selection::Of(options));
  ASSIGN_OR_RETURN(const int64_t since, TimeFlag("--since", options.since.value_or("7d")));
  v1::EventsQuery query;  // From the start, for a spell may have begun long before.
  query.set_nodes(selection.list);
  query.set_drains_only(true);
  DrainHistory history;
  RETURN_IF_ERROR(collector.Read(&Stub::ListEvents, query, absl::InfiniteDuration(),
                                 [&](const v1::EventPage& page) {
                                   for (const v1::Event& event : page.events()) history.Add(event);
                                   return absl::OkStatus();
                                 }));
  std::vector<v1::DrainSpell> spells = history.spells();
  std::erase_if(spells, [&](const v1::DrainSpell& spell) {
    return (spell.end_unix_us() != 0 && spell.end_unix_us() < since) ||
           (options.observed && spell.restraint() != v1::DrainStatus::OBSERVED);
  });
  return Show(FormatSpells(spells, options.format));
}

}  // namespace vitals
