// The one mapping from a report's records to series.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include <bitset>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "collector/export/series/series.h"
#include "collector/ingest/dictionary_cache.h"

namespace vitals::telemetry {

inline constexpr size_t kMaxSeriesPerNode = 4096;

struct Figure {
  enum Kind : uint8_t {
    // Each report that has readings of a kind replaces all of that kind.
    kGpuReading,
    kIbReading,
    kNvlinkReading,
    kUsage,    // Says nothing of any later time.
    kLasting,  // Holds until it is measured again.
  };

  bool is_reading() const { return kind < kUsage; }

  const Series* series;
  double value;          // In base units.
  int64_t time_unix_us;  // Never after the report's arrival.
  Kind kind;
};

// Which series each number of one dictionary belongs to.
struct FigurePlan;

// Of one report.
struct Figures {
  // A GPU's UUID, and its series of last deep passes.
  using DeepPass = std::pair<std::string, std::shared_ptr<const Series>>;

  const std::vector<DeepPass>& deep_passes() const;

  std::shared_ptr<const FigurePlan> plan;  // Owns the series.
  std::vector<Figure> all;
  std::bitset<Figure::kUsage> readings;  // Which kinds of them it has.
  bool repeats = false;                  // Whether some series is there more than once.
  int64_t omitted = 0;                   // Past kMaxSeriesPerNode.
  int64_t imported_unix_us = 0;          // Its arrival, if it is an import.
};

// Thread-safe. It maps each dictionary once, and never unpacks a report.
class FigureReader {
 public:
  Figures Read(const LogEntry& entry, const Decoder& decoder);

 private:
  using Plans = absl::flat_hash_map<std::string, std::shared_ptr<const FigurePlan>>;

  std::shared_ptr<const FigurePlan> PlanOf(const Dictionary& dictionary);

  std::mutex mu_;  // Guards the rest.
  SeriesPool pool_;
  // When `recent_` is large or old it becomes `older_`, whose plans move back as they are used.
  Plans recent_;
  Plans older_;
  size_t recent_figures_ = 0;
  absl::Duration recent_since_;
};

}  // namespace vitals::telemetry
