#include "checks/report/number_codec.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <bit>
#include <cmath>

namespace vitals {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr int kFormBits = 3;
constexpr uint64_t kDifference = 0;
constexpr uint64_t kRaw = 7;
constexpr double kScales[kRaw] = {0, 1, 10, 100, 1e3, 1e6, 1e9};  // By form.
constexpr uint64_t kTooLong = uint64_t{1} << 56;                  // A varint of 9 bytes or more.

uint64_t LoadNumber(const char* bytes) {
  uint64_t number = 0;
  CodedInputStream::ReadLittleEndian64FromArray(reinterpret_cast<const uint8_t*>(bytes), &number);
  return number;
}

uint64_t CodeOf(int64_t operand, uint64_t form) {
  const uint64_t zigzag = WireFormatLite::ZigZagEncode64(operand);
  return zigzag < (kTooLong >> kFormBits) ? zigzag << kFormBits | form : kTooLong;
}

uint64_t Decoded(uint64_t code, uint64_t before) {
  const int64_t operand = WireFormatLite::ZigZagDecode64(code >> kFormBits);
  const uint64_t form = code & kRaw;
  if (form == kDifference) return before + static_cast<uint64_t>(operand);
  return std::bit_cast<uint64_t>(static_cast<double>(operand) / kScales[form]);
}

uint64_t ShortestCode(uint64_t before, uint64_t after) {
  const uint64_t difference = CodeOf(static_cast<int64_t>(after - before), kDifference);
  for (uint64_t form = 1; form < kRaw; ++form) {
    const double scaled = std::bit_cast<double>(after) * kScales[form];
    if (!(std::abs(scaled) < 1e15)) break;
    const uint64_t code = CodeOf(std::llround(scaled), form);
    if (Decoded(code, before) == after) return std::min(code, difference);
  }
  return difference < kTooLong ? difference : kRaw;
}

// A number that differs. With the form kRaw, `raw` is the number.
struct CodedNumber {
  bool Read(CodedInputStream& input) {
    return input.ReadVarint64(&code) && ((code & kRaw) != kRaw || input.ReadLittleEndian64(&raw));
  }
  uint64_t After(uint64_t before) const {
    return (code & kRaw) == kRaw ? raw : Decoded(code, before);
  }

  uint64_t code = 0;
  uint64_t raw = 0;
};

bool Differs(absl::string_view encoded, size_t hole) {
  return (encoded[hole / 8] >> (hole % 8) & 1) != 0;
}

}  // namespace

std::string EncodeNumbers(const char* before, const char* after, absl::Span<const uint32_t> holes) {
  std::string encoded((holes.size() + 7) / 8, '\0');
  for (size_t i = 0; i < holes.size(); ++i) {
    const uint64_t old_number = LoadNumber(before + holes[i]);
    const uint64_t new_number = LoadNumber(after + holes[i]);
    if (old_number == new_number) continue;
    encoded[i / 8] |= 1 << (i % 8);
    const uint64_t code = ShortestCode(old_number, new_number);
    uint8_t varint[10];
    encoded.append(varint, CodedOutputStream::WriteVarint64ToArray(code, varint));
    if (code == kRaw) encoded.append(after + holes[i], kNumberBytes);
  }
  return encoded;
}

bool ApplyNumbers(absl::string_view encoded, absl::Span<const uint32_t> holes, char* body) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(encoded.data()), encoded.size());
  if (!input.Skip((holes.size() + 7) / 8)) return false;
  for (size_t i = 0; i < holes.size(); ++i) {
    if (!Differs(encoded, i)) continue;
    CodedNumber number;
    if (!number.Read(input)) return false;
    if (body == nullptr) continue;
    CodedOutputStream::WriteLittleEndian64ToArray(number.After(LoadNumber(body + holes[i])),
                                                  reinterpret_cast<uint8_t*>(body + holes[i]));
  }
  return static_cast<size_t>(input.CurrentPosition()) == encoded.size();
}

bool ApplyWantedNumbers(absl::string_view encoded, size_t holes,
                        absl::Span<const WantedNumber> wanted, uint64_t* numbers) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(encoded.data()), encoded.size());
  if (!input.Skip((holes + 7) / 8)) return false;
  const WantedNumber* next = wanted.begin();
  for (size_t first = 0; first < holes && next != wanted.end(); first += 8) {
    for (unsigned bits = static_cast<uint8_t>(encoded[first / 8]); bits != 0; bits &= bits - 1) {
      const size_t hole = first + std::countr_zero(bits);
      while (next != wanted.end() && next->hole < hole) ++next;
      if (next == wanted.end()) return true;
      CodedNumber number;
      if (!number.Read(input)) return false;
      for (; next != wanted.end() && next->hole == hole; ++next) {
        numbers[next->index] = number.After(numbers[next->index]);
      }
    }
  }
  return true;
}

}  // namespace vitals
