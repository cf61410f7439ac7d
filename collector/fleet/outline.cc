#include "collector/fleet/outline.h"

#include <absl/strings/str_cat.h>

#include <cstring>
#include <map>

#include "checks/check.h"
#include "checks/report/codec.h"

namespace vitals {

Outline Outline::Of(const v1::Report& base) {
  Outline outline;
  v1::Report& frame = outline.frame;
  frame.set_node(base.node());
  frame.set_origin(base.origin());
  frame.set_boot_id(base.boot_id());
  frame.set_hardware(base.hardware());
  frame.set_interval_seconds(base.interval_seconds());
  for (const v1::CheckRun& run : base.checks()) {
    v1::CheckRun& kept = *frame.add_checks();
    kept.set_name(run.name());
    *kept.mutable_covered() = run.covered();
    outline.ran |= run.state() == v1::CheckRun::RAN;
    if (IsDeepCheck(run.name()) && run.state() != v1::CheckRun::SKIPPED) {
      (run.state() == v1::CheckRun::RAN ? outline.deep_ran : outline.deep_failed) = true;
    }
  }
  for (const v1::Gpu& gpu : base.gpus()) {
    v1::Gpu& kept = *frame.add_gpus();
    kept.set_pci_address(gpu.pci_address());
    kept.set_uuid(gpu.uuid());
  }

  if (!base.gpus().empty()) outline.series.push_back({kGpuRecords});
  if (!base.infiniband().ports().empty()) outline.series.push_back({kGpuRecords, /*hash=*/1});
  if (!base.nvlink().gpus().empty()) outline.series.push_back({kGpuRecords, /*hash=*/2});
  std::map<std::string, std::string> keys;
  for (const v1::Measurement& measurement : base.measurements()) {
    if (measurement.category() == kGpuRecords) continue;
    absl::StrAppend(&keys[measurement.category()], SeriesKey(measurement), "\n");
  }
  for (const auto& [category, joined] : keys) {
    Series& series = outline.series.emplace_back(Series{category});
    std::memcpy(&series.hash, Digest(joined).data(), sizeof series.hash);
  }
  return outline;
}

bool IsDeepCheck(const std::string& name) {
  const Check* check = FindCheck(name);
  return check != nullptr && check->deep;
}

std::string SeriesKey(const v1::Measurement& measurement) {
  return absl::StrCat(measurement.category(), "\t", measurement.device(), "\t", measurement.peer(),
                      "\t", measurement.name());
}

}  // namespace vitals
