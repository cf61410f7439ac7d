#include "collector/export/series/newest.h"

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <algorithm>
#include <functional>

#include "collector/view/nodes.h"
#include "common/status.h"

namespace vitals::telemetry {
namespace {

// Reading through this many entries costs about as much as another query.
constexpr int64_t kWidestGap = 32;

constexpr Family kFiguresOmitted = {"figures_omitted",
                                    "Figures left out because their node has too many series."};
constexpr Family kStoreReadable = {"store_readable",
                                   "0 if figures are missing because the store cannot be read."};

// What the fleet knows of where a node's figures are.
struct Whereabouts {
  const std::string* node;
  absl::Duration interval;
  std::vector<std::pair<int64_t, int64_t>> holders;  // Each one's order, and its position.
  std::vector<int64_t> of_readings;  // The positions of those that hold devices' records.
  std::vector<std::pair<uint64_t, int64_t>> deep_passes;  // By the hash of the UUID.
};

Whereabouts Locate(const Fleet& fleet, const std::string& node) {
  Whereabouts found = {&node};
  fleet.Visit(node, [&](const v1::NodeState& state) {
    found.interval = absl::Seconds(state.interval_seconds());
    for (const v1::NodeState::Holder& holder : state.holders()) {
      found.holders.emplace_back(holder.order_unix_us(), holder.position());
      if (holder.category() == kGpuRecords) found.of_readings.push_back(holder.position());
    }
    for (const auto& [uuid, unix_us] : state.gpu_deep_pass_unix_us()) {
      found.deep_passes.emplace_back(absl::HashOf(uuid), unix_us);
    }
  });
  absl::c_sort(found.holders, std::greater());
  found.holders.erase(std::ranges::unique(found.holders).begin(), found.holders.end());
  return found;
}

std::vector<Whereabouts> LocateAll(const Fleet& fleet, const std::vector<v1::NodeSummary>& nodes) {
  std::vector<Whereabouts> all;
  for (const v1::NodeSummary& node : nodes) {
    if (IsJudged(node)) all.push_back(Locate(fleet, node.node()));
  }
  return all;
}

std::vector<int64_t> PositionsOf(const std::vector<Whereabouts>& fleet) {
  std::vector<int64_t> positions;
  for (const Whereabouts& where : fleet) {
    for (const auto& [order, position] : where.holders) positions.push_back(position);
  }
  return positions;
}

// Leaves the newest of each series. Of two as new, the later wins.
void KeepNewest(std::vector<Figure>* figures) {
  absl::flat_hash_map<uint64_t, size_t> places(std::min(figures->size(), kMaxSeriesPerNode));
  size_t kept = 0;
  for (const Figure& figure : *figures) {
    const auto [place, is_new] = places.try_emplace(figure.series->id, kept);
    kept += is_new;
    Figure& newest = (*figures)[place->second];
    if (is_new || figure.time_unix_us >= newest.time_unix_us) newest = figure;
  }
  figures->resize(kept);
  figures->shrink_to_fit();
}

Figure DeepPassFigure(const Figures::DeepPass& gpu, const Whereabouts& where) {
  const uint64_t uuid = absl::HashOf(gpu.first);
  const auto pass = absl::c_find_if(where.deep_passes, [&](auto& p) { return p.first == uuid; });
  const int64_t unix_us = pass == where.deep_passes.end() ? 0 : pass->second;
  return {gpu.second.get(), WholeSeconds(unix_us), /*time_unix_us=*/0, Figure::kLasting};
}

}  // namespace

absl::Status NewestFigures::Load(std::vector<int64_t> positions, const std::stop_token& stop) {
  absl::c_sort(positions);
  ByPosition earlier = std::exchange(loaded_, ByPosition(positions.size()));
  std::erase_if(positions, [&](int64_t position) {
    const auto known = earlier.find(position);
    if (known != earlier.end()) loaded_.insert(*known);
    return known != earlier.end();
  });
  earlier.clear();

  const auto take = [&](const LogEntry& entry, const std::shared_ptr<const Decoder>& decoder) {
    if (stop.stop_requested()) return absl::CancelledError();
    if (decoder && absl::c_binary_search(positions, entry.position)) {
      Figures figures = reader_.Read(entry, *decoder);
      if (figures.repeats) KeepNewest(&figures.all);
      loaded_[entry.position] = std::make_shared<const Figures>(std::move(figures));
    }
    return absl::OkStatus();
  };
  const auto read = [&](size_t first, size_t last) {
    if (stop.stop_requested()) return absl::CancelledError();
    return core_.log.Read({.after = positions[first] - 1, .through = positions[last]}, take);
  };
  absl::Status status;
  for (size_t first = 0, last = 0; first < positions.size(); first = ++last) {
    while (last + 1 < positions.size() && positions[last + 1] - positions[last] <= kWidestGap) {
      ++last;
    }
    if (read(first, last).ok()) continue;
    // One entry that cannot be read must not hide those after it.
    for (size_t i = first; i <= last; ++i) status.Update(read(i, i));
  }
  return status;
}

void NewestFigures::Preload(const std::stop_token& stop) {
  const std::lock_guard lock(mu_);
  Load(PositionsOf(LocateAll(core_.fleet, core_.fleet.Summaries())), stop).IgnoreError();
}

absl::Status NewestFigures::ForEach(const std::vector<v1::NodeSummary>& nodes,
                                    absl::FunctionRef<void(const Node&)> visit) {
  const std::lock_guard lock(mu_);
  const std::vector<Whereabouts> fleet = LocateAll(core_.fleet, nodes);
  absl::Status status = Load(PositionsOf(fleet), {});

  absl::flat_hash_set<uint64_t> seen;
  for (const Whereabouts& where : fleet) {
    Node node = {*where.node, where.interval};
    node.figures.reserve(seen.size());
    seen.clear();
    seen.reserve(node.figures.capacity());
    const auto add = [&](const Figure& figure) {
      if (!seen.insert(figure.series->id).second) return;
      if (node.figures.size() < kMaxSeriesPerNode) return node.figures.push_back(figure);
      ++node.omitted;
    };
    std::bitset<Figure::kUsage> found_kinds;
    for (const auto& [order, position] : where.holders) {  // Newest first.
      const auto found = loaded_.find(position);
      if (found == loaded_.end()) continue;
      const Figures& source = *node.sources.emplace_back(found->second);
      std::bitset<Figure::kUsage> kinds;  // Of the readings that are taken from this one.
      if (absl::c_linear_search(where.of_readings, position))
        kinds = source.readings & ~found_kinds;
      found_kinds |= kinds;
      node.omitted += source.omitted;
      for (const Figure& figure : source.all) {
        if (!figure.is_reading() || kinds[figure.kind]) add(figure);
      }
      if (!kinds[Figure::kGpuReading]) continue;
      for (const Figures::DeepPass& gpu : source.deep_passes()) add(DeepPassFigure(gpu, where));
    }
    visit(node);
  }
  return status;
}

void NewestFigures::AddTo(const std::vector<v1::NodeSummary>& nodes, Samples* out) {
  int64_t omitted = 0;
  const absl::Status status = ForEach(nodes, [&](const Node& node) {
    for (const auto& source : node.sources) out->Keep(source);
    for (const Figure& figure : node.figures) out->Add({node.name, figure.series, figure.value});
    omitted += node.omitted;
  });
  out->Add(kFiguresOmitted, omitted);
  out->Add(kStoreReadable, status.ok());
}

}  // namespace vitals::telemetry
