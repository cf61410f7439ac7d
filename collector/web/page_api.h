// Answers the page's questions, at a cost to the collector that no number of open pages can raise.
#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <mutex>
#include <string>

#include "collector/metrics/observed.h"
#include "collector/web/event_index.h"
#include "collector/web/http.h"

namespace vitals {

// Works on one question at a time. Those who ask the same within `life` share the answer.
class SharedAnswers {
 public:
  explicit SharedAnswers(absl::Duration life) : life_(life) {}

  HttpResponse Get(const HttpFields& query, absl::FunctionRef<HttpResponse()> work);

 private:
  struct Kept {
    absl::Duration until;  // By BootClock.
    HttpResponse response;
  };

  const absl::Duration life_;
  std::timed_mutex mu_;
  std::map<HttpFields, Kept> kept_;  // Guarded by mu_.
};

// Thread-safe.
class PageApi {
 public:
  PageApi(const Observed& observed, std::string banner)
      : observed_(observed), banner_(std::move(banner)), events_(observed) {}

  // With `node` in the query it is about that node, and otherwise about the fleet.
  HttpResponse Answer(const HttpFields& query);
  // It reads the log, so it takes its turns apart from the rest.
  HttpResponse Utilization(const HttpFields& query);

 private:
  const Observed observed_;
  const std::string banner_;
  SharedAnswers answers_{absl::Seconds(1)};
  SharedAnswers charts_{absl::Seconds(5)};
  EventIndex events_;  // Used only in a turn of answers_.
};

}  // namespace vitals
