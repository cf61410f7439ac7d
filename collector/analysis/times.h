// Times in analysis are microseconds since 1970, as in the records.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace vitals {

inline constexpr int64_t kMinuteUs = 60'000'000;
inline constexpr int64_t kHourUs = 60 * kMinuteUs;
inline constexpr int64_t kDayUs = 24 * kHourUs;

// What happens from this long before a job's end until this long after may have ended it.
inline constexpr int64_t kBeforeJobsEndUs = 10 * kMinuteUs;
inline constexpr int64_t kAfterJobsEndUs = 5 * kMinuteUs;

// A report may state any time. This one is above 0, which means unset, and cannot overflow.
inline int64_t BoundedTime(int64_t unix_us) {
  return std::clamp<int64_t>(unix_us, 1, std::numeric_limits<int64_t>::max() / 4);
}

struct Period {
  template <typename Query>
  static Period Of(const Query& query) {
    Period period;
    if (query.has_since_unix_us()) period.since = query.since_unix_us();
    if (query.has_until_unix_us()) period.until = query.until_unix_us();
    return period;
  }
  static Period AroundJobsEnd(int64_t end) {
    return {end - kBeforeJobsEndUs, end + kAfterJobsEndUs + 1};
  }

  bool Holds(int64_t time) const { return time >= since && time < until; }
  // Both are included.
  bool Meets(int64_t first, int64_t last) const { return last >= since && first < until; }

  int64_t since = std::numeric_limits<int64_t>::min();
  int64_t until = std::numeric_limits<int64_t>::max();  // Not included.
};

}  // namespace vitals
