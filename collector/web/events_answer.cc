#include <absl/strings/str_cat.h>

#include "collector/view/events.h"
#include "collector/view/nodes.h"
#include "collector/web/answers.h"
#include "common/status.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr size_t kLinesOfOneEvent = 64;

}  // namespace

absl::StatusOr<PageJson> EventsAnswer(EventIndex& events, const NodeFilter& filter, size_t count,
                                      absl::Time now) {
  ASSIGN_OR_RETURN(const bool current, events.CatchUp(absl::Milliseconds(200)));
  PageJson lines = PageJson::array();
  // The index fills from the oldest on, and old events must not pass for the newest.
  if (!current) return PageJson{{"loading", true}, {"lines", lines}};
  ASSIGN_OR_RETURN(const std::vector<v1::Event> newest, events.Newest(filter, count));
  for (const v1::Event& event : newest) {
    std::vector<Change> changes = ChangesOf(event);
    if (changes.size() > kLinesOfOneEvent) {
      const size_t more = changes.size() - (kLinesOfOneEvent - 1);
      changes.resize(kLinesOfOneEvent - 1);
      changes.emplace_back().what = absl::StrCat("and ", more, " more changes");
    }
    for (const Change& change : changes) {
      const v1::Finding& finding =
          change.finding ? *change.finding : v1::Finding::default_instance();
      lines.push_back({{"time", FormatUtc(absl::FromUnixSeconds(event.time_unix_us() / 1000000))},
                       {"age", AgeOf(event.time_unix_us(), now)},
                       {"node", event.node()},
                       {"subject", SubjectOf(event)},
                       {"verdict", event.verdict() ? VerdictName(event.verdict()) : ""},
                       {"what", change.what},
                       {"code", finding.code()},
                       {"device", finding.device()},
                       {"by", change.by},
                       {"message", change.message}});
    }
  }
  return PageJson{{"loading", false}, {"lines", std::move(lines)}};
}

}  // namespace vitals
