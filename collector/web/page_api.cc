#include "collector/web/page_api.h"

#include <absl/time/clock.h>

#include <chrono>

#include "collector/web/answers.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr auto kLongestWaitForTurn = std::chrono::seconds(5);

// As on a terminal, a direction mark could make a node's text read as something else.
void MakePrintable(PageJson& value) {
  if (auto* text = value.get_ptr<std::string*>()) *text = Printable(*text);
  if (!value.is_structured()) return;
  for (PageJson& part : value) MakePrintable(part);
}

// Puts the answer in `whole` under `key`, or else says why there is none.
HttpResponse JsonResponse(PageJson whole, const char* key, absl::StatusOr<PageJson> answer) {
  const absl::Status status = answer.status();
  whole["error"] = std::string(status.message());
  if (status.ok()) whole[key] = *std::move(answer);
  MakePrintable(whole);
  const int code = status.ok()                       ? 200
                   : absl::IsNotFound(status)        ? 404
                   : absl::IsInvalidArgument(status) ? 400
                                                     : 500;
  return {code, whole.dump(), "application/json"};
}

}  // namespace

HttpResponse SharedAnswers::Get(const HttpFields& query, absl::FunctionRef<HttpResponse()> work) {
  // By the system's clock, since the thread sanitizer cannot follow a wait by any other.
  const std::unique_lock turn(mu_, std::chrono::system_clock::now() + kLongestWaitForTurn);
  if (!turn) return {503, "too many pages are asking at once\n"};
  std::erase_if(kept_, [now = BootClock()](const auto& kept) { return kept.second.until < now; });
  if (const auto found = kept_.find(query); found != kept_.end()) return found->second.response;
  HttpResponse response = work();
  kept_[query] = {BootClock() + life_, response};
  return response;
}

HttpResponse PageApi::Answer(const HttpFields& query) {
  return answers_.Get(query, [&] {
    const bool node = query.contains("node");
    return JsonResponse(
        {{"banner", banner_}, {"brake", observed_.fleet.controls()->brake().cause()}},
        node ? "node" : "fleet",
        (node ? NodeAnswer : FleetAnswer)(observed_, events_, query, absl::Now()));
  });
}

HttpResponse PageApi::Utilization(const HttpFields& query) {
  return charts_.Get(query, [&] {
    return JsonResponse(PageJson::object(), "chart",
                        UtilizationAnswer(observed_, query, absl::Now()));
  });
}

}  // namespace vitals
