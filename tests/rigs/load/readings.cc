#include "tests/rigs/load/readings.h"

#include <absl/strings/str_format.h>

namespace vitals {
namespace {

struct FieldRange {
  const char* name;
  int64_t least = 0;
  int64_t steps = 1;
  int64_t step = 1;
};

constexpr FieldRange kFieldRanges[Readings::kFields] = {{"temperature_celsius", 40, 35},
                                                        {"memory_temperature_celsius", 45, 35},
                                                        {"power_draw_watts", 100, 600},
                                                        {"gpu_util_percent", 0, 101},
                                                        {"memory_util_percent", 0, 101},
                                                        {"memory_used_bytes", 0, 81000, 1 << 20},
                                                        {"memory_total_bytes", 85520809984},
                                                        {"max_operating_celsius", 87},
                                                        {"slowdown_celsius", 89},
                                                        {"shutdown_celsius", 92},
                                                        {"memory_max_operating_celsius", 95},
                                                        {"power_limit_watts", 700},
                                                        {"default_power_limit_watts", 700},
                                                        {"sm_clock_mhz", 1980},
                                                        {"max_sm_clock_mhz", 1980},
                                                        {"memory_clock_mhz", 2619},
                                                        {"max_memory_clock_mhz", 2619},
                                                        {"pcie_generation", 5},
                                                        {"pcie_width_lanes", 16},
                                                        {"pcie_replays"},
                                                        {"ecc_volatile_correctable"},
                                                        {"ecc_volatile_uncorrectable"},
                                                        {"ecc_aggregate_correctable"},
                                                        {"remapped_rows_correctable"},
                                                        {"remapped_rows_uncorrectable"}};

}  // namespace

Readings::Readings(int number) : node_(absl::StrFormat("gpu%05d", number)), random_(number) {}

const char* Readings::Name(int field) { return kFieldRanges[field].name; }

void Readings::Move() {
  for (auto& gpu : values_) {
    for (int field = 0; field < kFields; ++field) {
      const FieldRange& range = kFieldRanges[field];
      gpu[field] = range.least + static_cast<int64_t>(random_()) % range.steps * range.step;
    }
  }
}

v1::Report Readings::AsReport(absl::Time time) const {
  v1::Report report;
  report.set_node(node_);
  report.set_origin(v1::Report::DAEMON);
  report.set_time_unix_us(absl::ToUnixMicros(time));
  report.set_verdict(v1::HEALTHY);
  report.set_retention(v1::Report::ROUTINE);
  report.set_interval_seconds(30);
  report.set_hardware("8x NVIDIA H100 80GB HBM3");
  report.set_driver_version("580.105.08");
  report.set_boot_id("boot-of-" + node_);
  v1::CheckRun& run = *report.add_checks();
  run.set_name("gpu");
  run.set_state(v1::CheckRun::RAN);
  v1::Coverage& covered = *run.add_covered();
  for (int index = 0; index < kGpus; ++index) {
    v1::Gpu& gpu = *report.add_gpus();
    gpu.set_index(index);
    gpu.set_uuid(absl::StrFormat("GPU-00000000-0000-0000-0000-%s%04d", node_, index));
    gpu.set_product_name("NVIDIA H100 80GB HBM3");
    gpu.set_pci_address(absl::StrFormat("0000:%x0:00.0", index + 1));
    covered.add_device_keys(gpu.pci_address());
    for (int i = 0; i < kFields; ++i) {
      const auto* field = v1::Gpu::descriptor()->FindFieldByName(Name(i));
      if (field->cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_DOUBLE) {
        v1::Gpu::GetReflection()->SetDouble(&gpu, field, value(index, i));
      } else {
        v1::Gpu::GetReflection()->SetUInt64(&gpu, field, values_[index][i]);
      }
    }
  }
  return report;
}

}  // namespace vitals
