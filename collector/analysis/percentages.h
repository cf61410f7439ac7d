// Exact statistics of many percentages, in little memory.
#pragma once

#include <cstdint>
#include <vector>

#include "vitals/v1/analysis.pb.h"

namespace vitals {

// The agent's samples are tenths of a percent, which are counted in 4 KB however many they are.
// Any other value takes 8 bytes.
class Percentages {
 public:
  // `value` is finite. Gives the bytes by which it has grown.
  size_t Add(double value);

  bool empty() const { return tenths_.empty() && counts_.empty() && others_.empty(); }

  // Sets the row's figures, with percentiles interpolated linearly. It must not be empty.
  void Describe(v1::StatsRow* row) &&;

 private:
  std::vector<uint16_t> tenths_;  // Until `counts_` would be smaller.
  std::vector<uint32_t> counts_;
  std::vector<double> others_;
};

}  // namespace vitals
