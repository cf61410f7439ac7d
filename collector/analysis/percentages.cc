#include "collector/analysis/percentages.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace vitals {
namespace {

constexpr int kTenths = 1001;
constexpr size_t kMostListedTenths = 1024;
constexpr size_t kFewTenths = 32;  // Selecting among so few is quicker than counting.

template <typename Value>
size_t Push(Value value, std::vector<Value>* values) {
  const size_t before = values->capacity();
  values->push_back(value);
  return (values->capacity() - before) * sizeof(Value);
}

// Gives values by their rank from 0, which must never fall.
class Ranking {
 public:
  Ranking(const std::vector<uint32_t>& counts, std::vector<double>& others)
      : counts_(counts), others_(others) {
    if (!counts.empty()) std::ranges::sort(others);
  }

  double At(size_t rank) {
    if (counts_.empty()) {
      if (rank >= passed_) {
        std::nth_element(others_.begin() + passed_, others_.begin() + rank, others_.end());
        passed_ = rank + 1;
      }
      return others_[rank];
    }
    while (rank >= passed_) {
      while (tenth_ < kTenths && counts_[tenth_] == 0) ++tenth_;
      if (tenth_ < kTenths && (other_ == others_.size() || tenth_ / 10.0 <= others_[other_])) {
        last_ = tenth_ / 10.0;
        passed_ += counts_[tenth_++];
      } else {
        last_ = others_[other_++];
        ++passed_;
      }
    }
    return last_;
  }

 private:
  const std::vector<uint32_t>& counts_;
  std::vector<double>& others_;
  size_t passed_ = 0;
  int tenth_ = 0;
  size_t other_ = 0;
  double last_ = 0;
};

}  // namespace

size_t Percentages::Add(double value) {
  const int tenths = value >= 0 && value <= 100 ? static_cast<int>(std::lrint(value * 10)) : 0;
  if (tenths / 10.0 != value) return Push(value, &others_);
  if (!counts_.empty()) {
    ++counts_[tenths];
    return 0;
  }
  if (tenths_.size() < kMostListedTenths) return Push<uint16_t>(tenths, &tenths_);
  counts_.resize(kTenths);
  ++counts_[tenths];
  for (const uint16_t listed : std::exchange(tenths_, {})) ++counts_[listed];
  return kTenths * sizeof(uint32_t) - kMostListedTenths * sizeof(uint16_t);
}

void Percentages::Describe(v1::StatsRow* row) && {
  std::vector<double> others = std::move(others_);
  std::vector<uint32_t> counts = std::move(counts_);
  if (tenths_.size() > kFewTenths && others.size() <= tenths_.size()) {
    counts.resize(kTenths);
    for (const uint16_t listed : tenths_) ++counts[listed];
  } else {
    for (const uint16_t listed : tenths_) others.push_back(listed / 10.0);
  }
  size_t count = others.size();
  uint64_t tenths = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    count += counts[i];
    tenths += i * counts[i];
  }
  const long double sum = std::ranges::fold_left(others, tenths / 10.0L, std::plus());
  row->set_mean(static_cast<double>(sum / count));

  // Each percentile lies between two ranks, and two percentiles may share them.
  const double places[] = {0.5 * (count - 1), 0.95 * (count - 1), 0.99 * (count - 1)};
  std::map<size_t, double> values = {{0, 0}, {count - 1, 0}};
  for (const double place : places) values[std::floor(place)] = values[std::ceil(place)] = 0;
  Ranking ranking(counts, others);
  for (auto& [rank, value] : values) value = ranking.At(rank);
  const auto at = [&](double place) {
    return std::lerp(values[std::floor(place)], values[std::ceil(place)],
                     place - std::floor(place));
  };
  row->set_min(values[0]);
  row->set_max(values[count - 1]);
  row->set_p50(at(places[0]));
  row->set_p95(at(places[1]));
  row->set_p99(at(places[2]));
}

}  // namespace vitals
