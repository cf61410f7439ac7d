#include "collector/export/webhook_message.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <map>
#include <tuple>

#include "checks/report/json.h"
#include "checks/report/standing.h"
#include "common/host_list.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kMaxTextBytes = 3500;  // Slack splits a message at 4,000 characters.
constexpr char kNothingRanYet[] = "nothing-ran";

struct ChangeGroup {
  const v1::Event* first;
  const v1::Finding* cause;  // In `first`. Null for the brake.
  std::vector<std::string> nodes;
};

bool IsOfBrake(const v1::Event& event) {
  return event.kind() == v1::Event::BRAKE_ON || event.kind() == v1::Event::BRAKE_OFF;
}

// The new finding that gives the verdict, or else the one whose end does.
const v1::Finding* CauseOf(const v1::Event& event) {
  for (const v1::Finding& finding : event.findings()) {
    if (finding.verdict() == event.verdict()) return &finding;
  }
  return event.ended().empty() ? nullptr : &event.ended(0);
}

bool HasEnded(const ChangeGroup& group) {
  return !group.first->ended().empty() && group.cause == &group.first->ended(0);
}

// Each node's changes stay in their order, and otherwise the worst come first.
std::vector<ChangeGroup> GroupChanges(absl::Span<const v1::Event> events) {
  std::map<std::string, int> turns;
  std::map<std::tuple<int, int, bool, std::string>, ChangeGroup> groups;
  for (const v1::Event& event : events) {
    ChangeGroup alone = {&event, CauseOf(event)};
    const int rank = IsOfBrake(event) ? v1::Verdict_MAX + 1 : event.verdict();
    const std::tuple key(turns[event.node()]++, -rank, HasEnded(alone),
                         alone.cause ? alone.cause->code() : "");
    ChangeGroup& group = groups.try_emplace(key, std::move(alone)).first->second;
    if (!IsOfBrake(event)) group.nodes.push_back(event.node());
  }
  std::vector<ChangeGroup> ordered;
  for (auto& [key, group] : groups) {
    absl::c_sort(group.nodes, NaturalLess);
    ordered.push_back(std::move(group));
  }
  return ordered;
}

const v1::Incident* IncidentWith(const ChangeGroup& group,
                                 const std::vector<v1::Incident>& incidents) {
  if (group.cause == nullptr || HasEnded(group)) return nullptr;
  for (const v1::Incident& incident : incidents) {
    const auto is_in = [&](const std::string& node) {
      return absl::c_binary_search(incident.nodes(), node, NaturalLess);
    };
    if (incident.code() == group.cause->code() && absl::c_any_of(group.nodes, is_in)) {
      return &incident;
    }
  }
  return nullptr;
}

std::string SecondOf(int64_t unix_us) {
  return FormatUtc(absl::FromUnixSeconds(unix_us / 1000000));
}

std::string HeadlineOf(const ChangeGroup& group) {
  const v1::Event& event = *group.first;
  if (IsOfBrake(event)) {
    return absl::StrCat("the drain brake is ", event.kind() == v1::Event::BRAKE_ON ? "on" : "off",
                        event.by().empty() ? "" : " by ", Excerpt(event.by()),
                        event.message().empty() ? "" : ": ", Excerpt(event.message()));
  }
  const bool many = group.nodes.size() > 1;
  std::string line = Excerpt(CompressHostList(group.nodes), 400);
  if (many) absl::StrAppend(&line, " (", Counted(group.nodes.size(), "node"), ")");
  absl::StrAppend(&line, many ? " are " : " is ", VerdictName(event.verdict()));
  if (group.cause == nullptr) return line;
  absl::StrAppend(&line, ": ", Excerpt(group.cause->code()));
  if (!many && !group.cause->device().empty()) {
    absl::StrAppend(&line, " on ", Excerpt(group.cause->device()));
  }
  if (HasEnded(group)) line += event.kind() == v1::Event::CLEARED ? " was cleared" : " has ended";
  if (group.cause->imported() && !HasEnded(group)) line += ", in an imported file";
  return line;
}

std::string ParagraphOf(const ChangeGroup& group, const v1::Incident* incident) {
  std::vector<std::string> lines = {
      absl::StrCat(HeadlineOf(group), " (", SecondOf(group.first->time_unix_us()), ")")};
  if (group.cause != nullptr && !HasEnded(group)) {
    const std::string whose = group.nodes.size() > 1 ? group.first->node() + ": " : "";
    lines.push_back(whose + Excerpt(group.cause->message(), 300));
    if (incident != nullptr) {
      lines.push_back(absl::StrCat("incident: ", Counted(incident->nodes_size(), "node"), " since ",
                                   SecondOf(incident->first_unix_us())));
    }
    if (!group.cause->action().empty()) {
      lines.push_back("next: " + Excerpt(group.cause->action(), 300));
    }
  }
  // These are Slack's escapes. The zero-width spaces undo Mattermost's mentions and links.
  const auto as_text = [](std::string* out, const std::string& line) {
    *out += absl::StrReplaceAll(
        Printable(line),
        {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"@", "@\u200b"}, {"](", "]\u200b("}});
  };
  return absl::StrJoin(lines, "\n    ", as_text);
}

std::string ItemOf(const ChangeGroup& group, const v1::Incident* incident) {
  const v1::Event& event = *group.first;
  std::string json = absl::StrCat(R"({"position":)", event.position(), R"(,"time":)",
                                  JsonString(SecondOf(event.time_unix_us())));
  const auto add = [&](const char* key, const std::string& text) {
    if (!text.empty()) absl::StrAppend(&json, ",\"", key, "\":", JsonString(text));
  };
  if (IsOfBrake(event)) {
    add("brake", event.kind() == v1::Event::BRAKE_ON ? "on" : "off");
    add("message", Excerpt(event.message()));
    return json + "}";
  }
  add("verdict", VerdictName(event.verdict()));
  add("nodes", CompressHostList(group.nodes));
  absl::StrAppend(&json, R"(,"count":)", group.nodes.size());
  if (group.cause != nullptr) add(HasEnded(group) ? "ended" : "code", group.cause->code());
  if (incident != nullptr) {
    absl::StrAppend(&json, R"(,"incident":{"count":)", incident->nodes_size());
    add("since", SecondOf(incident->first_unix_us()));
    json += "}";
  }
  return json + "}";
}

}  // namespace

bool IsWorthTelling(const v1::Event& event) {
  if (IsOfBrake(event)) return true;
  if (event.verdict() == v1::VERDICT_UNSPECIFIED || event.verdict() == event.previous_verdict()) {
    return false;
  }
  const v1::Finding* cause = CauseOf(event);
  if (cause != nullptr) return cause->code() != kNothingRanYet;
  return event.previous_verdict() != v1::VERDICT_UNSPECIFIED;
}

std::string WebhookMessage(absl::Span<const v1::Event> events,
                           const std::vector<v1::Incident>& incidents) {
  std::string text;
  std::vector<std::string> items;
  size_t untold = 0;
  for (const ChangeGroup& group : GroupChanges(events)) {
    const v1::Incident* incident = IncidentWith(group, incidents);
    items.push_back(ItemOf(group, incident));
    const std::string paragraph = untold > 0 ? "" : ParagraphOf(group, incident);
    if (untold > 0 || (!text.empty() && text.size() + paragraph.size() > kMaxTextBytes)) {
      ++untold;
    } else {
      absl::StrAppend(&text, text.empty() ? "" : "\n", paragraph);
    }
  }
  if (untold > 0) absl::StrAppend(&text, "\nand ", untold, " more: see 'vitals events'");
  return absl::StrCat(R"({"text":)", JsonString(text),
                      R"(,"mrkdwn":false,"unfurl_links":false,"unfurl_media":false,"changes":[)",
                      absl::StrJoin(items, ","), "]}");
}

}  // namespace vitals::telemetry
