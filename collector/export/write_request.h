// The body of a request in Prometheus' remote write 1.0.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>

#include <bit>
#include <map>
#include <string>

#include "collector/export/series/series.h"

namespace vitals::telemetry {

// Says that a series has ended.
inline const double kStaleMark = std::bit_cast<double>(uint64_t{0x7ff0000000000002});

struct Point : Sample {
  int64_t unix_ms;
  bool settled = false;  // Delivered, or given up.
};

// For one thread.
class WriteRequestEncoder {
 public:
  // Every series gets these labels, where it has none of that name.
  explicit WriteRequestEncoder(std::map<std::string, std::string> labels)
      : labels_(std::move(labels)) {}

  // A WriteRequest, compressed.
  std::string Encode(absl::Span<const Point> points);

 private:
  // Labels are sent in order of name.
  struct AroundNode {
    std::string before;
    std::string after;
  };

  const AroundNode& LabelsOf(const Series& series);

  const std::map<std::string, std::string> labels_;
  absl::flat_hash_map<uint64_t, AroundNode> encoded_;
  std::string plain_;
};

}  // namespace vitals::telemetry
