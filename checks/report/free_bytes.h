// Where a serialized report keeps its numbers.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace vitals {

// The parts of a serialized message that can hold any bytes without spoiling it.
struct FreeBytes {
  std::vector<uint32_t> numbers;                      // Where each 8-byte number starts.
  std::vector<std::pair<uint32_t, uint32_t>> opaque;  // Fields that only a newer release knows.
};

// `body` is known to parse as a Report.
FreeBytes FreeBytesOf(absl::string_view body);

}  // namespace vitals
