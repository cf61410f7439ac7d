// What fleet state needs from a dictionary. Worked out once, it spares unpacking each report.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "vitals/v1/report.pb.h"

namespace vitals {

// The "category" under which the records of GPUs and of links are tracked beside the measurements.
inline constexpr char kGpuRecords[] = "";

struct Outline {
  struct Series {
    std::string category;
    uint64_t hash = 0;  // Of which figures the report holds in that category.
  };

  static Outline Of(const v1::Report& base);

  // Node, origin, boot, hardware, interval, what each check covered, and which GPU is where.
  v1::Report frame;
  bool ran = false;  // Whether any check did.
  bool deep_ran = false;
  bool deep_failed = false;  // A deep check had an error or timed out.
  std::vector<Series> series;
};

bool IsDeepCheck(const std::string& name);

// The same for two measurements of one thing.
std::string SeriesKey(const v1::Measurement& measurement);

}  // namespace vitals
