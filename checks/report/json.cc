#include "checks/report/json.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "checks/report/json_shape.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

// Written even when empty, zero or false, where leaving them out would read as "not reported".
constexpr absl::string_view kAlwaysWritten[] = {"findings",     "gpus",   "checks", "measurements",
                                                "active_links", "index",  "loaded", "mounted",
                                                "up",           "present"};

constexpr absl::string_view kBookkeeping[] = {"vitals.v1.Report.earlier",
                                              "vitals.v1.Report.retention",
                                              "vitals.v1.CheckRun.covered",
                                              "vitals.v1.Finding.boot_id",
                                              "vitals.v1.Finding.first_uptime_seconds",
                                              "vitals.v1.Finding.hold_until_uptime_seconds"};

void AppendString(absl::string_view text, std::string* out) {
  const bool ascii = absl::c_all_of(text, [](char c) { return absl::ascii_isascii(c); });
  const std::string valid = ascii ? "" : ValidUtf8(text);
  if (!ascii) text = valid;
  out->push_back('"');
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '"' || byte == '\\') {
      out->push_back('\\');
      out->push_back(text[i]);
    } else if (byte < 0x20 || byte == 0x7f) {
      absl::StrAppendFormat(out, "\\u%04x", byte);
    } else if (byte == 0xc2 && static_cast<unsigned char>(text[i + 1]) < 0xa0) {  // A C1 control.
      absl::StrAppendFormat(out, "\\u%04x", static_cast<unsigned char>(text[++i]));
    } else if (byte == 0xe2) {  // Some of these break or reorder a line.
      out->append(Printable(text.substr(i, 3)));
      i += 2;
    } else {
      out->push_back(text[i]);
    }
  }
  out->push_back('"');
}

void AppendMessage(const Message& message, std::string* out);

// `i` is the position in a repeated field, or -1.
void AppendValue(const Message& message, const Field& field, int i, std::string* out) {
  const google::protobuf::Reflection& in = *message.GetReflection();
#define VITALS_GET(Type) \
  (i < 0 ? in.Get##Type(message, &field) : in.GetRepeated##Type(message, &field, i))
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return absl::StrAppend(out, VITALS_GET(Int32));
    case Field::CPPTYPE_UINT32:
      return absl::StrAppend(out, VITALS_GET(UInt32));
    case Field::CPPTYPE_UINT64:
      return absl::StrAppend(out, VITALS_GET(UInt64));
    case Field::CPPTYPE_INT64:
      if (!IsTime(field)) return absl::StrAppend(out, VITALS_GET(Int64));
      return AppendString(FormatUtc(absl::FromUnixMicros(VITALS_GET(Int64))), out);
    case Field::CPPTYPE_FLOAT:
    case Field::CPPTYPE_DOUBLE: {
      const double value =
          field.cpp_type() == Field::CPPTYPE_FLOAT ? VITALS_GET(Float) : VITALS_GET(Double);
      return absl::StrAppend(out, std::isfinite(value) ? FormatNumber(value) : "null");
    }
    case Field::CPPTYPE_BOOL:
      return absl::StrAppend(out, VITALS_GET(Bool) ? "true" : "false");
    case Field::CPPTYPE_ENUM:
      return AppendString(absl::AsciiStrToLower(VITALS_GET(Enum)->name()), out);
    case Field::CPPTYPE_STRING:
      if (field.type() != Field::TYPE_BYTES) return AppendString(VITALS_GET(String), out);
      return AppendString(absl::Base64Escape(VITALS_GET(String)), out);
    case Field::CPPTYPE_MESSAGE:
      return AppendMessage(VITALS_GET(Message), out);
  }
#undef VITALS_GET
}

void AppendMap(const Message& message, const Field& field, std::string* out) {
  std::vector<std::string> entries;
  for (const Message& entry :
       message.GetReflection()->GetRepeatedFieldRef<Message>(message, &field)) {
    std::string& text = entries.emplace_back();
    AppendValue(entry, *field.message_type()->map_key(), -1, &text);
    if (text[0] != '"') text = JsonString(text);
    text.push_back(':');
    AppendValue(entry, *field.message_type()->map_value(), -1, &text);
  }
  absl::c_sort(entries);
  absl::StrAppend(out, "{", absl::StrJoin(entries, ","), "}");
}

void AppendField(const Message& message, const Field& field, std::string* out) {
  if (field.is_map()) return AppendMap(message, field, out);
  if (!field.is_repeated()) return AppendValue(message, field, -1, out);
  out->push_back('[');
  for (int i = 0, size = message.GetReflection()->FieldSize(message, &field); i < size; ++i) {
    if (i > 0) out->push_back(',');
    AppendValue(message, field, i, out);
  }
  out->push_back(']');
}

void AppendMessage(const Message& message, std::string* out) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (const Field* list = PlainList(type)) return AppendField(message, *list, out);
  const google::protobuf::Reflection& in = *message.GetReflection();
  out->push_back('{');
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    const bool set =
        field.is_repeated() ? in.FieldSize(message, &field) > 0 : in.HasField(message, &field);
    if (set ? std::ranges::contains(kBookkeeping, field.full_name())
            : field.has_presence() || !std::ranges::contains(kAlwaysWritten, field.name())) {
      continue;
    }
    absl::StrAppend(out, out->back() == '{' ? "\"" : ",\"", JsonKey(field), "\":");
    AppendField(message, field, out);
  }
  out->push_back('}');
}

}  // namespace

std::string ToJson(const Message& message) {
  std::string out;
  AppendMessage(message, &out);
  return out;
}

std::string JsonValue(const Message& message, const Field& field, int index) {
  std::string out;
  AppendValue(message, field, index, &out);
  return out;
}

std::string JsonString(absl::string_view text) {
  std::string out;
  AppendString(text, &out);
  return out;
}

std::string FormatNumber(double value) {
  char text[64];
  const bool moderate = value == 0 || (std::abs(value) >= 1e-6 && std::abs(value) < 1e15);
  const auto style = moderate ? std::chars_format::fixed : std::chars_format::general;
  return {text, std::to_chars(std::begin(text), std::end(text), value, style).ptr};
}

}  // namespace vitals
