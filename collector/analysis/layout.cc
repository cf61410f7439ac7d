#include "collector/analysis/layout.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "checks/device.h"
#include "checks/report/categories.h"

namespace vitals {
namespace {

constexpr size_t kLayoutGenerationBytes = size_t{96} << 20;

// A power cap is left out, since every GPU under full load meets it.
bool IsThrottling(absl::string_view reason) { return absl::EndsWith(reason, "_slowdown"); }

Layout::Gpu GpuLayout(const v1::Gpu& gpu) {
  Layout::Gpu kept = {.uuid = gpu.uuid(),
                      .device = GpuDevice(gpu).name,
                      .states_utilization = gpu.has_gpu_util_percent(),
                      .counts_throttling = gpu.has_sw_thermal_slowdown_us()};
  if (gpu.has_minor_number() && !gpu.mig_enabled()) kept.minor = gpu.minor_number();
  if (gpu.has_clock_event_reasons()) {
    kept.throttled = std::ranges::any_of(gpu.clock_event_reasons().values(), IsThrottling);
  }
  return kept;
}

// A daemon's report may hold one check's records without another's, so each kind is summed apart.
std::array<std::vector<uint32_t>, Layout::kLinkKinds> LinkPlaces(const v1::Report& marks) {
  std::array<std::vector<uint32_t>, Layout::kLinkKinds> kinds;
  for (const v1::Gpu& gpu : marks.gpus()) kinds[0].push_back(PlaceOf(gpu.pcie_replays()));
  for (const v1::PcieLink& link : marks.pcie().links()) {
    kinds[1].push_back(PlaceOf(link.correctable_errors()));
  }
  for (const v1::NvlinkGpu& gpu : marks.nvlink().gpus()) {
    kinds[2].append_range(std::array{PlaceOf(gpu.replay_errors()), PlaceOf(gpu.crc_errors()),
                                     PlaceOf(gpu.recoveries())});
  }
  for (const v1::IbPort& port : marks.infiniband().ports()) {
    for (const v1::IbPort::Counter& counter : port.counters()) {
      if (absl::StrContains(counter.name(), "error")) kinds[3].push_back(PlaceOf(counter.value()));
    }
  }
  for (std::vector<uint32_t>& places : kinds) std::erase(places, 0);
  return kinds;
}

}  // namespace

std::optional<int> FindResource(absl::string_view name) {
  for (size_t i = 0; i < kResources.size(); ++i) {
    if (absl::EqualsIgnoreCase(name, kResources[i])) return i;
  }
  return std::nullopt;
}

Layout::Layout(const Dictionary& dictionary) {
  const v1::Report marks = PlacesOf(dictionary);
  origin = marks.origin();
  boot_id = marks.boot_id();
  hardware = marks.hardware();
  has_host = marks.has_host();

  std::vector<uint32_t> places;
  std::string where;
  absl::flat_hash_map<std::string, std::optional<uint32_t>> minors;
  for (const v1::Gpu& gpu : marks.gpus()) {
    const Gpu& kept = gpus.emplace_back(GpuLayout(gpu));
    minors[kept.device] = kept.minor;
    absl::StrAppend(&where, kept.device, " ", kept.uuid, "\n");
    places.append_range(std::array<uint32_t, kGpuNumbers>{
        PlaceOf(gpu.gpu_util_percent()), PlaceOf(gpu.sm_clock_mhz()),
        PlaceOf(gpu.power_draw_watts()), PlaceOf(gpu.sw_thermal_slowdown_us()),
        PlaceOf(gpu.hw_thermal_slowdown_us()), PlaceOf(gpu.hw_power_brake_us())});
  }
  if (!gpus.empty()) std::memcpy(&inventory, Digest(where).data(), sizeof inventory);
  const auto links = LinkPlaces(marks);
  for (int kind = 0; kind < kLinkKinds; ++kind) {
    link_counters[kind] = links[kind].size();
    places.append_range(links[kind]);
  }
  readings = NumberPicker(dictionary, places);

  places.clear();
  std::vector<uint32_t> times;
  for (const v1::Measurement& figure : marks.measurements()) {
    if (figure.category() != kUtilization.name || !figure.has_value()) continue;
    const std::optional<int> resource = FindResource(figure.name());
    if (!resource) continue;
    const auto gpu = minors.find(figure.device());
    samples.emplace_back(*resource, gpu == minors.end() ? std::nullopt : gpu->second);
    places.push_back(PlaceOf(figure.value()));
    times.push_back(PlaceOf(figure.time_unix_us()));
    own_times |= figure.has_time_unix_us();
  }
  if (own_times) places.append_range(times);
  sample_numbers = NumberPicker(dictionary, places);
}

size_t Layout::Bytes() const {
  return 2 * sizeof(Layout) + samples.size() * sizeof(Sample) + gpus.size() * 2 * sizeof(Gpu) +
         (sample_numbers.size() + readings.size()) * 2 * kNumberBytes;
}

std::shared_ptr<const Layout> LayoutCache::Peek(const std::string& dictionary_id) {
  const std::lock_guard lock(mu_);
  const auto found = recent_.find(dictionary_id);
  return found == recent_.end() ? nullptr : found->second;
}

std::shared_ptr<const Layout> LayoutCache::Of(const Dictionary& dictionary) {
  std::unique_lock lock(mu_);
  if (const auto found = recent_.find(dictionary.id()); found != recent_.end()) {
    return found->second;
  }
  std::shared_ptr<const Layout> layout;
  if (auto older = older_.extract(dictionary.id())) {
    layout = std::move(older.mapped());
  } else {
    lock.unlock();
    layout = std::make_shared<const Layout>(dictionary);
    lock.lock();
  }
  if (recent_bytes_ > kLayoutGenerationBytes) {
    older_ = std::exchange(recent_, {});
    recent_bytes_ = 0;
  }
  recent_bytes_ += layout->Bytes();
  return recent_[dictionary.id()] = std::move(layout);
}

}  // namespace vitals
