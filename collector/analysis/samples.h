// The utilization samples in a packed report.
#pragma once

#include <bit>
#include <cmath>
#include <vector>

#include "collector/analysis/layout.h"
#include "collector/analysis/times.h"
#include "collector/store/store.h"

namespace vitals {

// Calls take(sample, time, value) for each one in the period. `numbers` is only room to work in.
template <typename Take>
void ForEachSample(const LogEntry& entry, const Layout& layout, Period period,
                   std::vector<uint64_t>* numbers, Take take) {
  const size_t count = layout.samples.size();
  if (count == 0 || (!layout.own_times && !period.Holds(entry.time_unix_us)) ||
      !layout.sample_numbers.Pick(entry.packed, numbers)) {
    return;
  }
  for (size_t i = 0; i < count; ++i) {
    const int64_t own = layout.own_times ? static_cast<int64_t>((*numbers)[count + i]) : 0;
    const int64_t time = own != 0 ? own : entry.time_unix_us;
    const auto value = std::bit_cast<double>((*numbers)[i]);
    if (period.Holds(time) && std::isfinite(value)) take(layout.samples[i], time, value);
  }
}

}  // namespace vitals
