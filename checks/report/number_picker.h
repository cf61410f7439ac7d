// Reading a few numbers from many packed reports, without unpacking them.
//
//   const v1::Report places = PlacesOf(dictionary);                   // Once for a dictionary.
//   const NumberPicker picker(dictionary, {PlaceOf(places.gpus(0).power_draw_watts())});
//   if (picker.Pick(packed, &bits)) watts = std::bit_cast<double>(bits[0]);     // For each report.
#pragma once

#include <absl/types/span.h>

#include <bit>
#include <cstdint>
#include <vector>

#include "checks/report/codec.h"
#include "checks/report/number_codec.h"

namespace vitals {

// The dictionary's Base(), with each 8-byte number replaced by a mark of where it is.
v1::Report PlacesOf(const Dictionary& dictionary);

// `mark` is a double, a fixed64 or an sfixed64 from PlacesOf. One that is unset is picked as 0.
template <typename Number>
uint32_t PlaceOf(Number mark) {
  return static_cast<uint32_t>(std::bit_cast<uint64_t>(mark));
}

// Immutable, and keeps nothing of the dictionary but 16 bytes a place.
class NumberPicker {
 public:
  NumberPicker() = default;
  NumberPicker(const Dictionary& dictionary, absl::Span<const uint32_t> places);

  // Sets `bits` to the report's number at each place, in their order. False if it is malformed.
  bool Pick(const v1::PackedReport& packed, std::vector<uint64_t>* bits) const;

  size_t size() const { return base_.size(); }

 private:
  size_t holes_ = 0;
  std::vector<uint64_t> base_;
  std::vector<WantedNumber> wanted_;
};

}  // namespace vitals
