// What the page draws, as JSON. page/types.js describes the shapes.
#pragma once

#include <absl/time/time.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "collector/metrics/observed.h"
#include "collector/web/event_index.h"
#include "collector/web/http.h"

namespace vitals {

using PageJson = nlohmann::json;

// `query` may have `nodes` (a host list, or a part of a name), `verdict` and `code`.
absl::StatusOr<PageJson> FleetAnswer(const Observed& observed, EventIndex& events,
                                     const HttpFields& query, absl::Time now);

// `query` has `node`.
absl::StatusOr<PageJson> NodeAnswer(const Observed& observed, EventIndex& events,
                                    const HttpFields& query, absl::Time now);

// `query` has `node` and `since`.
absl::StatusOr<PageJson> UtilizationAnswer(const Observed& observed, const HttpFields& query,
                                           absl::Time now);

// The lines of `vitals events` for the newest `count` events, newest first.
absl::StatusOr<PageJson> EventsAnswer(EventIndex& events, const NodeFilter& filter, size_t count,
                                      absl::Time now);

}  // namespace vitals
