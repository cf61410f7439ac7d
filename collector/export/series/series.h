// Prometheus' data model, as both a scrape and remote write use it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/strings/string_view.h>
#include <absl/time/time.h>
#include <absl/types/span.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace vitals::telemetry {

inline constexpr char kMetricPrefix[] = "vitals_";

// Known by its address, so it must be a constant. A name that ends in "_total" is a counter's.
struct Family {
  const char* name;  // Less the prefix.
  const char* help;
};

// The names must be constants too. A label with no value is left out.
using Label = std::pair<const char*, absl::string_view>;
using Labels = absl::Span<const Label>;

// A family and every label but `node`, so that all nodes share it.
struct Series : std::enable_shared_from_this<Series> {
  const Family* family = nullptr;
  std::vector<std::pair<const char*, std::string>> labels;
  std::string text;  // The labels as a scrape shows them, less the braces.
  uint64_t id = 0;   // Equal for equal series, within one process.
};

// What a label keeps of its value, so two values can become one.
std::string LabelValue(absl::string_view value);

class SeriesPool {
 public:
  // The series lasts as long as the pool or a copy of the result.
  const std::shared_ptr<const Series>& Get(const Family& family, Labels labels);

 private:
  absl::flat_hash_map<std::string, std::shared_ptr<const Series>> known_;
  std::string key_;
};

// The value of a series that is a time.
inline double WholeSeconds(int64_t unix_us) {
  return static_cast<double>(absl::ToUnixSeconds(absl::FromUnixMicros(unix_us)));
}

struct Sample {
  absl::string_view node;  // Empty for the fleet or the collector.
  const Series* series;
  double value;
};

// What holds at one moment. The nodes' names must outlast it.
class Samples {
 public:
  void Add(const Family& family, double value, Labels labels = {}, absl::string_view node = {}) {
    Add({node, pool_.Get(family, labels).get(), value});
  }
  // For a series that outlasts this, or whose owner was given to Keep.
  void Add(const Sample& sample);
  void Keep(std::shared_ptr<const void> owner) { owners_.push_back(std::move(owner)); }

  const std::deque<std::deque<Sample>>& by_family() const { return by_family_; }
  // In Prometheus' text format 0.0.4.
  std::string Text() const;

 private:
  SeriesPool pool_;
  std::vector<std::shared_ptr<const void>> owners_;
  std::deque<std::deque<Sample>> by_family_;
  absl::flat_hash_map<const Family*, size_t> places_;
};

}  // namespace vitals::telemetry
