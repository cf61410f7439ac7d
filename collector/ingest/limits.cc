#include "collector/ingest/limits.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <tuple>

#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr size_t kBytesPerString = 64;
constexpr size_t kBytesPerNumber = 32;  // Twice an unknown field's, for the growth of the list.
constexpr size_t kBytesPerField = 16;   // Of a record, whether it is set or not.
constexpr int kMaxDevices = 1024;
constexpr size_t kMaxFigures = 16384;
constexpr size_t kMaxLabelBytes = 1024;

// What it cannot follow, the parser will refuse. No record holds its own kind, so this is shallow.
void AddParsedBytes(CodedInputStream& input, const google::protobuf::Descriptor& type, size_t limit,
                    size_t* bytes) {
  *bytes += kBytesPerString + kBytesPerField * type.field_count();
  while (*bytes <= limit) {
    const uint32_t tag = input.ReadTag();
    const auto wire_type = WireFormatLite::GetTagWireType(tag);
    if (wire_type == WireFormatLite::WIRETYPE_START_GROUP) *bytes = limit + 1;  // Ours have none.
    if (wire_type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (tag == 0 || *bytes > limit || !WireFormatLite::SkipField(&input, tag)) return;
      *bytes += kBytesPerNumber;
      continue;
    }
    const FieldDescriptor* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    const CodedInputStream::Limit outer = input.ReadLengthAndPushLimit();
    if (field != nullptr && field->message_type() != nullptr) {
      AddParsedBytes(input, *field->message_type(), limit, bytes);
    } else {
      const bool numbers = field != nullptr && field->is_packable();
      const size_t length = std::max(input.BytesUntilLimit(), 0);
      *bytes += kBytesPerString + length * (numbers ? sizeof(uint64_t) : 1);
    }
    input.Skip(input.BytesUntilLimit());
    input.PopLimit(outer);
  }
}

absl::Status CheckLabels(std::initializer_list<absl::string_view> labels) {
  for (const absl::string_view label : labels) {
    if (label.size() <= kMaxLabelBytes) continue;
    return absl::InvalidArgumentError(absl::StrCat("the name '", Excerpt(label, 40),
                                                   "' is longer than ", kMaxLabelBytes, " bytes"));
  }
  return absl::OkStatus();
}

}  // namespace

size_t ParsedBytes(absl::string_view serialized, const google::protobuf::Descriptor& type,
                   size_t limit) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(serialized.data()),
                         static_cast<int>(serialized.size()));
  size_t bytes = 0;
  AddParsedBytes(input, type, limit, &bytes);
  return bytes;
}

absl::StatusOr<v1::Upstream> ParseUpstream(absl::string_view serialized) {
  constexpr size_t kHarmlessBytes = 4096;
  if (serialized.size() > kHarmlessBytes &&
      ParsedBytes(serialized, *v1::Upstream::descriptor(), kMaxParsedMessageBytes) >
          kMaxParsedMessageBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the message would take over ",
                                                   FormatSize(kMaxParsedMessageBytes), " to read"));
  }
  v1::Upstream message;
  if (message.ParseFromArray(serialized.data(), static_cast<int>(serialized.size())))
    return message;
  return absl::InvalidArgumentError("the message is malformed");
}

absl::Status CheckReportLimits(const v1::Report& report) {
  if (std::max({report.gpus_size(), report.bus_gpus_size(), report.checks_size()}) > kMaxDevices) {
    return absl::InvalidArgumentError(
        absl::StrCat("a report holds at most ", kMaxDevices, " GPUs and as many checks"));
  }
  RETURN_IF_ERROR(CheckLabels({report.hardware(), report.boot_id(), report.driver_version()}));
  for (const v1::Gpu& gpu : report.gpus()) {
    RETURN_IF_ERROR(CheckLabels({gpu.uuid(), gpu.pci_address(), gpu.product_name()}));
  }
  for (const v1::Finding& finding : report.findings()) {
    RETURN_IF_ERROR(CheckLabels({finding.check(), finding.code()}));
  }
  using View = absl::string_view;
  absl::flat_hash_set<std::tuple<View, View, View, View>> figures;
  for (const v1::Measurement& figure : report.measurements()) {
    RETURN_IF_ERROR(
        CheckLabels({figure.category(), figure.name(), figure.device(), figure.peer()}));
    figures.emplace(figure.category(), figure.name(), figure.device(), figure.peer());
    if (figures.size() > kMaxFigures) {
      return absl::InvalidArgumentError(
          absl::StrCat("a report holds at most ", kMaxFigures, " distinct figures"));
    }
  }
  return absl::OkStatus();
}

absl::Status Allowances::Spend(const std::string& account, size_t bytes, absl::Time now) {
  const std::lock_guard lock(mu_);
  Balance& balance = balances_[account];
  const double seconds = std::max(absl::ToDoubleSeconds(now - balance.as_of), 0.0);
  balance = {std::min(balance.bytes + seconds * kBytesPerSecond, kBurstBytes), now};
  if (balance.bytes < 0) {
    return absl::ResourceExhaustedError(absl::StrCat(
        account, " has sent more than the collector takes, which is ", FormatSize(kBurstBytes),
        " at once and then ", FormatSize(kBytesPerSecond), " a second"));
  }
  balance.bytes -= static_cast<double>(bytes);
  return absl::OkStatus();
}

}  // namespace vitals
