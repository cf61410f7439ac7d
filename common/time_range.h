#pragma once

#include <absl/time/time.h>

namespace vitals {

// From 1970 to 9999. absl::ParseTime takes any year, and "infinite-future" in any format; such
// times do not survive being stored or printed.
inline bool InTimeRange(absl::Time time) {
  return time >= absl::UnixEpoch() && time < absl::FromUnixSeconds(253402300800);
}

}  // namespace vitals
