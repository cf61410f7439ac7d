#include "checks/report/number_picker.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <string>

#include "checks/report/free_bytes.h"

namespace vitals {
namespace {

v1::Dictionary PartsOf(const Dictionary& dictionary) {
  v1::Dictionary parts;
  parts.ParseFromString(dictionary.serialized());
  return parts;
}

}  // namespace

v1::Report PlacesOf(const Dictionary& dictionary) {
  std::string body = std::move(*PartsOf(dictionary).mutable_body());
  for (const uint32_t offset : FreeBytesOf(body).numbers) {
    google::protobuf::io::CodedOutputStream::WriteLittleEndian64ToArray(
        offset, reinterpret_cast<uint8_t*>(&body[offset]));
  }
  v1::Report places;
  places.ParseFromString(body);
  return places;
}

NumberPicker::NumberPicker(const Dictionary& dictionary, absl::Span<const uint32_t> places)
    : base_(places.size()) {
  if (places.empty()) return;
  const v1::Dictionary parts = PartsOf(dictionary);
  std::vector<uint32_t> holes;
  for (const uint32_t distance : parts.holes()) {
    holes.push_back((holes.empty() ? 0 : holes.back() + kNumberBytes) + distance);
  }
  holes_ = holes.size();
  wanted_.reserve(places.size());
  for (uint32_t i = 0; i < places.size(); ++i) {
    if (places[i] == 0 || places[i] + kNumberBytes > parts.body().size()) continue;
    google::protobuf::io::CodedInputStream::ReadLittleEndian64FromArray(
        reinterpret_cast<const uint8_t*>(&parts.body()[places[i]]), &base_[i]);
    const auto hole = std::ranges::lower_bound(holes, places[i]);
    if (hole != holes.end() && *hole == places[i]) wanted_.emplace_back(hole - holes.begin(), i);
  }
  std::ranges::sort(wanted_, {}, &WantedNumber::hole);
}

bool NumberPicker::Pick(const v1::PackedReport& packed, std::vector<uint64_t>* bits) const {
  *bits = base_;
  return ApplyWantedNumbers(packed.values(), holes_, wanted_, bits->data());
}

}  // namespace vitals
