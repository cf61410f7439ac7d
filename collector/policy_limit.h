// The most that `vitals replay` sends, and that the collector takes.
#pragma once

#include <cstddef>

namespace vitals {

inline constexpr size_t kMaxPolicyBytes = size_t{1} << 20;

}  // namespace vitals
