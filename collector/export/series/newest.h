// The newest figure in each series of each node.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "collector/export/series/figures.h"
#include "collector/ingest/core.h"

namespace vitals::telemetry {

// Thread-safe. It costs nothing until it is asked, and then reads only the reports that are new.
class NewestFigures {
 public:
  struct Node {
    const std::string& name;
    absl::Duration interval;  // Its daemon's. Zero if it has none.
    std::vector<Figure> figures;
    std::vector<std::shared_ptr<const Figures>> sources;  // They own the series.
    int64_t omitted = 0;
  };

  NewestFigures(Core core, FigureReader& reader) : core_(std::move(core)), reader_(reader) {}

  // Visits those of `nodes` that are not away. If the store fails, it visits what it has.
  absl::Status ForEach(const std::vector<v1::NodeSummary>& nodes,
                       absl::FunctionRef<void(const Node&)> visit);

  // Reads now what the next call would have to.
  void Preload(const std::stop_token& stop);

  // All of them, and how that went.
  void AddTo(const std::vector<v1::NodeSummary>& nodes, Samples* out);

 private:
  using ByPosition = absl::flat_hash_map<int64_t, std::shared_ptr<const Figures>>;

  absl::Status Load(std::vector<int64_t> positions, const std::stop_token& stop);

  const Core core_;
  FigureReader& reader_;
  std::mutex mu_;
  ByPosition loaded_;  // Guarded by mu_.
};

}  // namespace vitals::telemetry
