#include "collector/export/write_request.h"

#include <absl/strings/str_cat.h>
#include <google/protobuf/io/coded_stream.h>
#include <snappy.h>

namespace vitals::telemetry {
namespace {

// The messages are written by hand, so that a series' labels are encoded only once:
//   WriteRequest { repeated TimeSeries = 1 }
//   TimeSeries   { repeated Label = 1, repeated Sample = 2 }
//   Label        { string name = 1, string value = 2 }
//   Sample       { double value = 1, int64 timestamp = 2 }
constexpr char kFirstBytes = 0x0a;
constexpr char kSecondBytes = 0x12;
constexpr char kFirstDouble = 0x09;
constexpr char kSecondVarint = 0x10;

constexpr char kNodeLabel[] = "node";
constexpr size_t kMaxEncodedSeries = 200000;

void AppendVarint(uint64_t number, std::string* out) {
  uint8_t bytes[10];
  const uint8_t* end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, bytes);
  out->append(reinterpret_cast<const char*>(bytes), end - bytes);
}

void AppendBytes(char tag, absl::string_view bytes, std::string* out) {
  out->push_back(tag);
  AppendVarint(bytes.size(), out);
  out->append(bytes.data(), bytes.size());
}

void AppendLabel(absl::string_view name, absl::string_view value, std::string* out) {
  std::string label;
  AppendBytes(kFirstBytes, name, &label);
  AppendBytes(kSecondBytes, value, &label);
  AppendBytes(kFirstBytes, label, out);
}

}  // namespace

const WriteRequestEncoder::AroundNode& WriteRequestEncoder::LabelsOf(const Series& series) {
  const auto [place, is_new] = encoded_.try_emplace(series.id);
  AroundNode& encoded = place->second;
  if (!is_new) return encoded;
  std::map<std::string, std::string> labels = labels_;
  labels["__name__"] = absl::StrCat(kMetricPrefix, series.family->name);
  for (const auto& [name, value] : series.labels) labels[name] = value;
  for (const auto& [name, value] : labels) {
    AppendLabel(name, value, name < kNodeLabel ? &encoded.before : &encoded.after);
  }
  return encoded;
}

std::string WriteRequestEncoder::Encode(absl::Span<const Point> points) {
  if (encoded_.size() > kMaxEncodedSeries) encoded_.clear();
  plain_.clear();
  absl::string_view node;
  std::string node_label, sample, series;
  for (const Point& point : points) {
    if (point.node != node) {
      node = point.node;
      node_label.clear();
      if (!node.empty()) AppendLabel(kNodeLabel, node, &node_label);
    }
    uint8_t value[8];
    google::protobuf::io::CodedOutputStream::WriteLittleEndian64ToArray(
        std::bit_cast<uint64_t>(point.value), value);
    sample.assign(1, kFirstDouble).append(reinterpret_cast<const char*>(value), sizeof value);
    sample.push_back(kSecondVarint);
    AppendVarint(point.unix_ms, &sample);

    const AroundNode& labels = LabelsOf(*point.series);
    series.assign(labels.before).append(node_label).append(labels.after);
    AppendBytes(kSecondBytes, sample, &series);
    AppendBytes(kFirstBytes, series, &plain_);
  }
  std::string compressed;
  snappy::Compress(plain_.data(), plain_.size(), &compressed);
  return compressed;
}

}  // namespace vitals::telemetry
