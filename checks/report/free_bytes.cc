#include "checks/report/free_bytes.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "checks/report/json_shape.h"
#include "vitals/v1/report.pb.h"

namespace vitals {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

void FindFreeBytes(CodedInputStream& input, const google::protobuf::Descriptor& type,
                   FreeBytes* found) {
  while (const uint32_t tag = input.ReadTag()) {
    const Field* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    const auto wire_type = WireFormatLite::GetTagWireType(tag);
    const uint32_t start = input.CurrentPosition();
    if (wire_type == WireFormatLite::WIRETYPE_FIXED64) found->numbers.push_back(start);
    if (wire_type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED ||
        (field != nullptr && field->message_type() == nullptr)) {
      WireFormatLite::SkipField(&input, tag);
      continue;
    }
    const CodedInputStream::Limit outer = input.ReadLengthAndPushLimit();
    if (field != nullptr) {
      FindFreeBytes(input, *field->message_type(), found);
    } else {
      found->opaque.emplace_back(input.CurrentPosition(),
                                 input.CurrentPosition() + input.BytesUntilLimit());
      input.Skip(input.BytesUntilLimit());
    }
    input.PopLimit(outer);
  }
}

}  // namespace

FreeBytes FreeBytesOf(absl::string_view body) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(body.data()), body.size());
  FreeBytes found;
  FindFreeBytes(input, *v1::Report::descriptor(), &found);
  return found;
}

}  // namespace vitals
