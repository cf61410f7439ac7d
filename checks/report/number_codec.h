// How the 8-byte numbers in one body differ from those in another of the same shape. Lossless.
//
// First comes a bitmap of the numbers that differ, lowest bit first. Each of those is then a varint
// whose low three bits say how to read the rest, which is zigzag-coded:
//   0       add it to the old number, as integers
//   1 to 6  it is a double times 1, 10, 100, 1000, 10^6 or 10^9
//   7       eight raw bytes follow
#pragma once

#include <absl/strings/string_view.h>
#include <absl/types/span.h>

#include <cstdint>
#include <string>

namespace vitals {

inline constexpr size_t kNumberBytes = 8;

// `holes` are the numbers' offsets.
std::string EncodeNumbers(const char* before, const char* after, absl::Span<const uint32_t> holes);

// Changes the numbers in `body`, or with none only checks `encoded`. False if it is malformed.
bool ApplyNumbers(absl::string_view encoded, absl::Span<const uint32_t> holes, char* body);

// One of the numbers that are wanted: which hole it is, and its index among them.
struct WantedNumber {
  uint32_t hole;
  uint32_t index;
};

// Changes only the wanted `numbers`, and reads no further than the last. `wanted` is in order of
// hole. False if what it read is malformed.
bool ApplyWantedNumbers(absl::string_view encoded, size_t holes,
                        absl::Span<const WantedNumber> wanted, uint64_t* numbers);

}  // namespace vitals
