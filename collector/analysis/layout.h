// Where a dictionary keeps the numbers that analysis reads. Worked out once, it spares unpacking.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "checks/report/number_picker.h"

namespace vitals {

inline constexpr std::array<absl::string_view, 5> kResources = {"cpu", "gpu", "memory", "io",
                                                                "network"};

// Its index in kResources, whatever its case.
std::optional<int> FindResource(absl::string_view name);

struct Layout {
  struct Sample {
    int resource;
    std::optional<uint32_t> gpu_minor;
  };
  struct Gpu {
    std::string uuid;
    std::string device;
    std::optional<uint32_t> minor;  // Unset under MIG, where Slurm's numbers are of instances.
    bool states_utilization = false;
    bool counts_throttling = false;
    std::optional<bool> throttled;  // As the report was made.
  };
  // Each GPU's numbers in `readings`, which the links' counters follow.
  enum GpuNumber { kUtil, kClock, kPower, kSwThermal, kHwThermal, kPowerBrake, kGpuNumbers };
  static constexpr int kLinkKinds = 4;

  explicit Layout(const Dictionary& dictionary);

  bool live() const { return origin != v1::Report::IMPORT; }
  size_t Bytes() const;

  v1::Report::Origin origin;
  std::string boot_id;
  std::string hardware;
  bool has_host;

  std::vector<Sample> samples;
  bool own_times = false;
  NumberPicker sample_numbers;  // The values and then, with `own_times`, the times.

  std::vector<Gpu> gpus;
  uint64_t inventory = 0;  // A hash of which GPU is where.
  std::array<uint32_t, kLinkKinds> link_counters = {};
  NumberPicker readings;
};

// Thread-safe, and of bounded size.
class LayoutCache {
 public:
  std::shared_ptr<const Layout> Of(const Dictionary& dictionary);
  // Null unless it was lately used.
  std::shared_ptr<const Layout> Peek(const std::string& dictionary_id);

 private:
  using Generation = absl::flat_hash_map<std::string, std::shared_ptr<const Layout>>;

  std::mutex mu_;  // Guards all that follows.
  // When `recent_` is full it becomes `older_`, whose layouts move back as they are used.
  Generation recent_;
  Generation older_;
  size_t recent_bytes_ = 0;
};

}  // namespace vitals
