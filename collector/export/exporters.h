// The configured exporters, each on a thread of its own, and the series that a scrape shares with
// remote write.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <thread>
#include <vector>

#include "collector/export/series/newest.h"
#include "collector/ingest/core.h"
#include "common/worker.h"
#include "vitals/v1/collector_config.pb.h"

namespace vitals {
namespace telemetry {
class Exporter;
}

// Thread-safe.
class Exporters {
 public:
  // Adds the collector's own series. For any thread.
  using Health = std::function<void(telemetry::Samples*)>;

  static absl::StatusOr<std::unique_ptr<Exporters>> Start(const v1::CollectorConfig& config,
                                                          const Core& core, Health health);
  ~Exporters();

  // The fleet's series, the exporters' and the collector's.
  void AddState(const std::vector<v1::NodeSummary>& nodes, telemetry::Samples* out) const;
  // Once this has been called, every later start reads the figures before they are asked for.
  void AddFigures(const std::vector<v1::NodeSummary>& nodes, telemetry::Samples* out);

 private:
  Exporters(const Core& core, Health health);

  const Core core_;
  const Health health_;
  telemetry::FigureReader reader_;
  telemetry::NewestFigures newest_;
  std::vector<std::unique_ptr<telemetry::Exporter>> exporters_;
  std::atomic<bool> scraped_ = false;  // As the store has it.
  std::list<Worker> workers_;
  std::jthread preloader_;
};

}  // namespace vitals
