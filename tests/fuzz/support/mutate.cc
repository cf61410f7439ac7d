#include <absl/strings/match.h>

#include <cmath>

#include "checks/catalog.h"
#include "checks/check.h"
#include "checks/report/categories.h"
#include "checks/report/json_shape.h"
#include "checks/report/setter.h"
#include "common/text.h"
#include "tests/fuzz/support/fuzzer.h"

namespace vitals {
namespace {

template <typename List>
const auto& Any(const List& list, std::mt19937& random) {
  return list[random() % std::size(list)];
}

long double AnyNumber(std::mt19937& random) {
  constexpr long double kEdges[] = {-0x1p63L, -1e300,      -1,          1e-300,     0.5,
                                    100,      400,         0x1p31 - 1,  0x1p32 - 1, 0x1p32,
                                    1.8e15,   0x1p63L - 1, 0x1p64L - 1, 1e300,      1.79e308};
  return random() % 2 ? random() % 18 : Any(kEdges, random);
}

// Records refer to each other by name, so names must often meet.
std::string AnyText(const Field& field, const std::string& before, std::mt19937& random) {
  constexpr const char* kWords[] = {
      "",       "gpu0",         "gpu1",         "mlx5_0", "/",          "n1",     "n2",
      "ACTIVE", "0000:10:00.0", "0000:20:00.0", "GPU-0",  "InfiniBand", "vitals", "xid",
      "P0",     "\x1b[2J",      "a\nb",         "\u202e", "=1+1,\"",    "4711"};
  if (random() % 4 == 0) {
    return field.type() == Field::TYPE_BYTES ? MutateBytes(before) : ValidUtf8(MutateBytes(before));
  }
  if (field.name() == "category") return Any(kCategories, random)->name;
  if (absl::StartsWith(field.name(), "code") || field.name() == "kind") {
    return Any(Any(Catalog(), random).codes, random).name;
  }
  if (field.name() == "check" || field.containing_type()->name() == "CheckRun") {
    return Any(BuiltInChecks(), random).name;
  }
  return Any(kWords, random);
}

void SetAnyValue(Message* message, const Field& field, std::mt19937& random) {
  const google::protobuf::Reflection& in = *message->GetReflection();
  const FieldSetter setter(message, field);
  if (field.cpp_type() == Field::CPPTYPE_STRING) {
    const std::string before = field.is_repeated() ? "" : in.GetString(*message, &field);
    std::string text = AnyText(field, before, random);
    field.is_repeated() ? in.AddString(message, &field, std::move(text))
                        : in.SetString(message, &field, std::move(text));
  } else if (field.cpp_type() == Field::CPPTYPE_ENUM && !field.is_repeated()) {
    // One past the last is what a later version might send.
    in.SetEnumValue(message, &field, random() % (field.enum_type()->value_count() + 1));
  } else if (field.cpp_type() == Field::CPPTYPE_BOOL) {
    setter.SetBool(random() % 2).IgnoreError();
  } else if (field.type() == Field::TYPE_DOUBLE && !field.is_repeated() && random() % 16 == 0) {
    in.SetDouble(message, &field, random() % 2 ? NAN : INFINITY);
  } else {
    for (int tries = 0; tries < 5 && !setter.SetNumber(AnyNumber(random)).ok(); ++tries) {
    }
  }
}

}  // namespace

void MutateMessage(Message* message, std::mt19937& random) {
  const google::protobuf::Descriptor& type = *message->GetDescriptor();
  const google::protobuf::Reflection& in = *message->GetReflection();
  if (type.field_count() == 0) return;
  std::vector<const Field*> set;
  in.ListFields(*message, &set);
  const Field& field =
      !set.empty() && random() % 2 ? *Any(set, random) : *type.field(random() % type.field_count());
  if (random() % 10 == 0) return in.ClearField(message, &field);
  if (field.message_type() == nullptr) return SetAnyValue(message, field, random);
  if (!field.is_repeated()) return MutateMessage(in.MutableMessage(message, &field), random);
  const int size = in.FieldSize(*message, &field);
  Message* item = size > 0 ? in.MutableRepeatedMessage(message, &field, random() % size) : nullptr;
  if (item == nullptr || random() % 4 == 0) {
    Message* added = in.AddMessage(message, &field);
    if (item != nullptr) added->CopyFrom(*item);
    item = added;
  }
  MutateMessage(item, random);
}

}  // namespace vitals
