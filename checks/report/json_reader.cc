#include <absl/strings/str_cat.h>
#include <absl/time/time.h>

#include <nlohmann/json.hpp>

#include "checks/report/json.h"
#include "checks/report/json_shape.h"
#include "checks/report/setter.h"
#include "common/status.h"
#include "common/text.h"
#include "common/time_range.h"

namespace vitals {
namespace {

using Json = nlohmann::json;

// The rules compare each device with the others, and "{}" becomes a record of many times its size.
constexpr size_t kMaxListedDevices = 1024;
constexpr absl::string_view kDeviceLists[] = {"gpus", "bus_gpus", "ports", "links"};

// An error's message is built from the inside out: ": want a number", then ".value", then "[2]".
absl::Status Within(absl::string_view step, const absl::Status& status) {
  return status.ok() ? status : absl::InvalidArgumentError(absl::StrCat(step, status.message()));
}

absl::Status ReadMessage(const Json& json, Message* message);

absl::Status ReadScalar(const Json& json, const Field& field, const FieldSetter& setter) {
  if (IsTime(field)) {
    absl::Time time;
    if (json.is_string() &&
        absl::ParseTime(absl::RFC3339_full, json.get<std::string>(), &time, nullptr) &&
        InTimeRange(time)) {
      return setter.SetNumber(absl::ToUnixMicros(time));
    }
    return absl::InvalidArgumentError("want a time such as \"2027-01-04T18:00:00Z\"");
  }
  if (json.is_string()) return setter.SetText(json.get<std::string>());
  if (json.is_boolean()) return setter.SetBool(json.get<bool>());
  // A job's id is often written as a number.
  if (json.is_number_integer() && field.type() == Field::TYPE_STRING) {
    return setter.SetText(json.dump());
  }
  if (json.is_number()) return setter.SetNumber(json.get<long double>());
  return setter.Mismatch();
}

absl::Status ReadValue(const Json& json, const Field& field, Message* message) {
  const FieldSetter setter(message, field);
  if (Message* child = setter.Child()) return ReadMessage(json, child);
  return Within(": ", ReadScalar(json, field, setter));
}

absl::Status ReadField(const Json& json, const Field& field, Message* message) {
  if (json.is_null()) return absl::OkStatus();
  if (!field.is_repeated()) return ReadValue(json, field, message);
  if (field.is_map() ? !json.is_object() : !json.is_array()) {
    return absl::InvalidArgumentError(field.is_map() ? ": want an object" : ": want an array");
  }
  if (json.size() > kMaxListedDevices && std::ranges::contains(kDeviceLists, field.name())) {
    return absl::InvalidArgumentError(absl::StrCat(": more than ", kMaxListedDevices));
  }
  for (const auto& item : json.items()) {
    const absl::Status status =
        field.is_map() ? ReadValue({{"key", item.key()},
                                    {"value", item.value().is_primitive() ? item.value() : Json()}},
                                   field, message)
                       : ReadValue(item.value(), field, message);
    if (!status.ok()) return Within(absl::StrCat("[", Excerpt(item.key(), 60), "]"), status);
  }
  return absl::OkStatus();
}

absl::Status ReadMessage(const Json& json, Message* message) {
  const google::protobuf::Descriptor& type = *message->GetDescriptor();
  if (const Field* list = PlainList(type)) return ReadField(json, *list, message);
  if (!json.is_object()) return absl::InvalidArgumentError(": want an object");
  for (const auto& item : json.items()) {
    const Field* field = type.FindFieldByName(item.key());
    if (field == nullptr) field = type.FindFieldByName(item.key() + "_unix_us");
    if (field == nullptr) continue;
    if (const absl::Status status = ReadField(item.value(), *field, message); !status.ok()) {
      return Within("." + item.key(), status);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FromJson(absl::string_view text, Message* message) {
  try {
    absl::Status status = ReadMessage(Json::parse(text.begin(), text.end()), message);
    if (status.ok()) return status;
    return absl::InvalidArgumentError(
        absl::StripPrefix(absl::StripPrefix(status.message(), "."), ": "));
  } catch (const Json::exception& error) {
    const absl::string_view what = error.what();  // "[json.exception.KIND] cause".
    return absl::InvalidArgumentError("not JSON: " + Excerpt(what.substr(what.find(' ') + 1)));
  }
}

}  // namespace vitals
