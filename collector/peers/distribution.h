// Robust statistics of one figure across nodes.
#pragma once

#include <cstddef>
#include <vector>

namespace vitals {

struct Distribution {
  // `values` are positive, in any order, and not empty.
  static Distribution Of(std::vector<float> values);

  // From 0 to 100, interpolated between the quantiles.
  double Percentile(double value) const;

  size_t count = 0;
  // The median of each level at which a fifth or more of the values sit, lowest first.
  std::vector<float> modes;
  // The standard deviation within the widest mode as a share of its median, from the median
  // absolute deviation.
  float spread = 0;
  std::vector<float> quantiles;  // The least, then every 5%.
};

// Reorders `values`, which is not empty.
float MedianOf(std::vector<float>& values);

}  // namespace vitals
