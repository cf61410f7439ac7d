// The values of a simulated 8-GPU node: for each GPU, 6 integers that change and 19 that do not.
#pragma once

#include <absl/time/time.h>

#include <array>
#include <random>
#include <string>

#include "vitals/v1/report.pb.h"

namespace vitals {

class Readings {
 public:
  static constexpr int kGpus = 8;
  static constexpr int kFields = 25;

  explicit Readings(int number);

  const std::string& node() const { return node_; }
  // Draws the changing values afresh, each independently of its last.
  void Move();
  // As a daemon that reports every 30 s would send them.
  v1::Report AsReport(absl::Time time) const;

  // The name of a field of the Gpu record.
  static const char* Name(int field);
  double value(int gpu, int field) const { return static_cast<double>(values_[gpu][field]); }

 private:
  std::string node_;
  std::minstd_rand random_;
  std::array<std::array<int64_t, kFields>, kGpus> values_{};
};

}  // namespace vitals
