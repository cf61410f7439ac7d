// The metrics that reports' records become, and how their units become base units.
#pragma once

#include "checks/report/categories.h"
#include "collector/export/series/series.h"
#include "vitals/v1/gpu.pb.h"

namespace vitals::telemetry {

struct Quantity {
  Family family;
  double times = 1;
  double over = 1;
};

struct CategoryQuantity {
  const Category* category;
  Quantity quantity;
  const char* usual_name = "bandwidth";  // A measurement with this name gets no label for it.
  const char* name_label = "name";
};

inline constexpr CategoryQuantity kCategoryQuantities[] = {
    {&kHostToDevice, {{"gpu_h2d_bytes_per_second", "Copy rate from the host to the GPU."}, 1e9}},
    {&kDeviceToHost, {{"gpu_d2h_bytes_per_second", "Copy rate from the GPU to the host."}, 1e9}},
    {&kPeerToPeer, {{"gpu_p2p_bytes_per_second", "Copy rate from the GPU to its peer."}, 1e9}},
    {&kGpuMemoryBandwidth,
     {{"gpu_memory_bandwidth_bytes_per_second", "Bandwidth of the GPU's own memory."}, 1e9}},
    {&kGpuCompute,
     {{"gpu_compute_flops", "Floating-point operations a second in matrix products."}, 1e12},
     "throughput"},
    {&kAllReduce,
     {{"nccl_all_reduce_bytes_per_second", "All-reduce bus bandwidth."}, 1e9},
     "bus_bandwidth"},
    {&kAllReduceLoopback,
     {{"nccl_loopback_bytes_per_second", "All-reduce bus bandwidth through the adapters."}, 1e9},
     "bus_bandwidth"},
    {&kIbWriteGdr,
     {{"ib_write_gdr_bytes_per_second", "RDMA write rate with GPU memory."}, 1e9 / 8}},
    {&kIbWriteNonGdr,
     {{"ib_write_host_bytes_per_second", "RDMA write rate with host memory."}, 1e9 / 8}},
    {&kCpuStream, {{"stream_bytes_per_second", "STREAM's memory bandwidth."}, 1e6}, "", "kernel"},
    {&kUtilization,
     {{"utilization_ratio", "How busy a resource was, from 0 to 1."}, 1, 100},
     "",
     "resource"},
};
static_assert(std::size(kCategoryQuantities) == std::size(kCategories));

inline constexpr Quantity kSiteMeasurement = {
    {"site_measurement", "A figure of a site's own category, in the unit that its label names."}};

struct GpuQuantity {
  int field;  // Of Gpu: a double or a fixed64.
  Quantity quantity;
};

inline constexpr GpuQuantity kGpuQuantities[] = {
    {v1::Gpu::kTemperatureCelsiusFieldNumber,
     {{"gpu_temperature_celsius", "The GPU's temperature."}}},
    {v1::Gpu::kMemoryTemperatureCelsiusFieldNumber,
     {{"gpu_memory_temperature_celsius", "The temperature of the GPU's memory."}}},
    {v1::Gpu::kPowerDrawWattsFieldNumber, {{"gpu_power_watts", "The power that the GPU draws."}}},
    {v1::Gpu::kPowerLimitWattsFieldNumber, {{"gpu_power_limit_watts", "The GPU's power limit."}}},
    {v1::Gpu::kMemoryUsedBytesFieldNumber, {{"gpu_memory_used_bytes", "GPU memory in use."}}},
    {v1::Gpu::kMemoryTotalBytesFieldNumber, {{"gpu_memory_size_bytes", "GPU memory in all."}}},
    {v1::Gpu::kGpuUtilPercentFieldNumber,
     {{"gpu_utilization_ratio", "How busy the GPU is, from 0 to 1."}, 1, 100}},
    {v1::Gpu::kSmClockMhzFieldNumber, {{"gpu_sm_clock_hertz", "The GPU's SM clock."}, 1e6}},
    {v1::Gpu::kEccVolatileCorrectableFieldNumber,
     {{"gpu_ecc_correctable_errors_total", "Corrected memory errors since the driver loaded."}}},
    {v1::Gpu::kEccVolatileUncorrectableFieldNumber,
     {{"gpu_ecc_uncorrectable_errors_total",
       "Uncorrected memory errors since the driver loaded."}}},
    {v1::Gpu::kPcieReplaysFieldNumber, {{"gpu_pcie_replays_total", "PCIe packets sent again."}}},
    {v1::Gpu::kHwThermalSlowdownUsFieldNumber,
     {{"gpu_thermal_slowdown_seconds_total", "Time that the hardware slowed the GPU for heat."},
      1,
      1e6}},
};

inline constexpr Quantity kIbErrors = {
    {"ib_errors_total", "An InfiniBand port's error counter, named as in sysfs."}};
inline constexpr Quantity kNvlinkErrors = {
    {"nvlink_errors_total", "An NVLink error counter, summed over the GPU's links."}};
inline constexpr Family kIbReadAt = {"ib_readings_timestamp_seconds",
                                     "When the node's InfiniBand counters were last read."};
inline constexpr Family kNvlinkReadAt = {"nvlink_readings_timestamp_seconds",
                                         "When the node's NVLink counters were last read."};

inline constexpr Family kGpuInfo = {"gpu_info", "1 for each GPU, with what identifies it."};
inline constexpr Family kGpuLastDeepPass = {
    "gpu_last_deep_pass_timestamp_seconds",
    "When the GPU last passed a deep run; 0 if it never has."};
inline constexpr Family kGpusReadAt = {"gpu_readings_timestamp_seconds",
                                       "When the node's GPUs were last read."};
inline constexpr Family kMeasuredAt = {"measurement_timestamp_seconds",
                                       "When the node's newest figure of a category was measured."};

}  // namespace vitals::telemetry
