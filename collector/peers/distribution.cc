#include "collector/peers/distribution.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace vitals {
namespace {

constexpr size_t kQuantileSteps = 20;
constexpr size_t kFewestInMode = 4;
constexpr float kSigmasPerDeviation = 1.4826F;  // Of a normal distribution.
constexpr float kPlainGap = 1.2F;  // A ratio between neighbours that always parts two modes.
constexpr float kLeastModeDistance = 0.03F;
constexpr float kModeDistanceSigmas = 4;  // The halves of one normal mode are 2.3 apart.
constexpr float kLooseMode = 0.05F;
constexpr float kLooseModeRatio = 3;

using Sorted = std::span<const float>;

float QuantileOf(Sorted values, double share) {
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   place - static_cast<double>(below));
}

float SpreadOf(Sorted values) {
  const float median = QuantileOf(values, 0.5);
  std::vector<float> deviations(values.begin(), values.end());
  for (float& value : deviations) value = std::abs(value - median);
  return kSigmasPerDeviation * MedianOf(deviations) / median;
}

// Where the values are thinnest, leaving `fewest` on each side. A few strays do not fill a gap.
size_t ThinnestCut(Sorted values, size_t fewest) {
  const size_t reach = fewest / 10;
  const auto width = [&](size_t cut) { return values[cut + reach] / values[cut - 1 - reach]; };
  size_t best = fewest;
  for (size_t cut = fewest; cut + fewest <= values.size(); ++cut) {
    if (width(cut) > width(best)) best = cut;
  }
  return best;
}

bool AreTwoModes(Sorted values, size_t cut, size_t fewest) {
  const Sorted low = values.first(cut), high = values.subspan(cut);
  if (high.front() > low.back() * kPlainGap) return true;
  const float lower = QuantileOf(low, 0.5), higher = QuantileOf(high, 0.5);
  const float distance = 1 - lower / higher;
  // Too few to be a mode can still be most of a side, which then has their median.
  const size_t below = std::ranges::lower_bound(values, (lower + higher) / 2) - values.begin();
  return distance > kLeastModeDistance && below >= fewest && below + fewest <= values.size() &&
         distance > kModeDistanceSigmas * std::max(SpreadOf(low), SpreadOf(high));
}

// Gives each group of the values, lowest first.
void Split(Sorted values, size_t fewest, std::vector<Sorted>* groups) {
  if (values.size() >= 2 * fewest) {
    const size_t cut = ThinnestCut(values, fewest);
    if (AreTwoModes(values, cut, fewest)) {
      Split(values.first(cut), fewest, groups);
      Split(values.subspan(cut), fewest, groups);
      return;
    }
  }
  groups->push_back(values);
}

}  // namespace

Distribution Distribution::Of(std::vector<float> values) {
  std::sort(values.begin(), values.end());
  Distribution distribution;
  distribution.count = values.size();
  std::vector<Sorted> groups;
  Split(values, std::max(kFewestInMode, values.size() / 5), &groups);
  std::vector<float> spreads;
  for (const Sorted group : groups) spreads.push_back(SpreadOf(group));
  const float usual = spreads[std::ranges::max_element(groups, {}, &Sorted::size) - groups.begin()];
  for (size_t i = 0; i < groups.size(); ++i) {
    // Faults are scattered, and must not pass for a level of their own.
    if (spreads[i] > std::max(kLooseMode, kLooseModeRatio * usual)) continue;
    distribution.modes.push_back(QuantileOf(groups[i], 0.5));
    distribution.spread = std::max(distribution.spread, spreads[i]);
  }
  for (size_t step = 0; step <= kQuantileSteps; ++step) {
    distribution.quantiles.push_back(
        QuantileOf(values, static_cast<double>(step) / kQuantileSteps));
  }
  return distribution;
}

double Distribution::Percentile(double value) const {
  const auto rounded = static_cast<float>(value);
  const auto [first, last] = std::equal_range(quantiles.begin(), quantiles.end(), rounded);
  if (last == quantiles.begin()) return 0;
  if (first == quantiles.end()) return 100;
  const double past_first = first == last ? (rounded - *first) / (*first - *(first - 1))
                                          : static_cast<double>(last - first - 1) / 2;
  return (static_cast<double>(first - quantiles.begin()) + past_first) * 100 / kQuantileSteps;
}

float MedianOf(std::vector<float>& values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  if (values.size() % 2 == 1) return *middle;
  return (*middle + *std::max_element(values.begin(), middle)) / 2;
}

}  // namespace vitals
