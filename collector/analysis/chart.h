// One node's utilization over time, in few enough points to draw.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "vitals/v1/measurement.pb.h"

namespace vitals {

struct UtilizationChart {
  // Of the samples in one step, over all of the resource's devices. In percent.
  struct Point {
    int64_t unix_us = 0;  // Where the step starts.
    double mean = 0;
    double min = 0;
    double max = 0;
  };
  struct Series {
    std::string resource;       // "cpu", "gpu", "memory", "io" or "network".
    std::vector<Point> points;  // In order of time. A step with no sample has no point.
  };

  int64_t step_us = 0;
  std::vector<Series> series;     // Only the resources that have data.
  std::vector<v1::Phase> phases;  // By start, and cut to the range. Two jobs' may overlap.
  // The range holds too much of the log to read in time, so evenly spaced parts of it were read.
  bool sampled = false;
};

}  // namespace vitals
