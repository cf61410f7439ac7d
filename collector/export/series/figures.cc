#include "collector/export/series/figures.h"

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "checks/device.h"
#include "checks/fabric/infiniband.h"
#include "checks/report/number_picker.h"
#include "collector/export/series/figure_families.h"
#include "common/units.h"

namespace vitals::telemetry {

struct FigurePlan {
  // The series that says when a group of figures was taken.
  struct Stamp {
    std::shared_ptr<const Series> series;
    Figure::Kind kind;
  };
  // It takes the next of the picked numbers for its value, and then one for its time.
  struct Step {
    std::shared_ptr<const Series> series;
    const Quantity* quantity;  // Null if its value is always 1, and takes no number.
    uint32_t stamp;
    bool integer = false;
    bool timed = false;
  };

  std::vector<Stamp> stamps;
  std::vector<Step> steps;
  NumberPicker picker;
  std::vector<Figures::DeepPass> deep_passes;
  int64_t omitted = 0;
  bool repeats = false;
};

namespace {

constexpr size_t kMaxRecentFigures = size_t{4} << 20;
constexpr absl::Duration kPlanLife = absl::Minutes(15);

class Planner {
 public:
  explicit Planner(SeriesPool& pool) : pool_(pool) {}

  FigurePlan Plan(const Dictionary& dictionary) && {
    const v1::Report marks = PlacesOf(dictionary);
    for (const v1::Gpu& gpu : marks.gpus()) AddGpu(gpu, marks.driver_version());
    for (const v1::IbPort& port : marks.infiniband().ports()) AddPort(port);
    for (const v1::NvlinkGpu& gpu : marks.nvlink().gpus()) AddNvlinks(gpu);
    for (const v1::Measurement& measurement : marks.measurements()) {
      if (measurement.has_value() && !measurement.category().empty()) AddMeasurement(measurement);
    }
    plan_.steps.shrink_to_fit();
    plan_.picker = NumberPicker(dictionary, places_);
    return std::move(plan_);
  }

 private:
  // Null once there are too many series.
  FigurePlan::Step* AddStep(std::shared_ptr<const Series> series, const Quantity* quantity,
                            const std::shared_ptr<const Series>& stamp, Figure::Kind kind) {
    if (seen_.size() + stamps_.size() >= kMaxSeriesPerNode && !seen_.contains(series->id)) {
      ++plan_.omitted;
      return nullptr;
    }
    plan_.repeats |= !seen_.insert(series->id).second;
    const auto [place, is_new] = stamps_.try_emplace(stamp->id, plan_.stamps.size());
    if (is_new) plan_.stamps.push_back({stamp, kind});
    return &plan_.steps.emplace_back(std::move(series), quantity, place->second);
  }

  void AddGpu(const v1::Gpu& gpu, const std::string& driver) {
    const std::string name = GpuDevice(gpu).name;
    const Label device = {"device", name};
    const std::shared_ptr<const Series> stamp = pool_.Get(kGpusReadAt, {});
    const auto info = pool_.Get(kGpuInfo, {device,
                                           {"driver", driver},
                                           {"model", gpu.product_name()},
                                           {"pci_address", gpu.pci_address()},
                                           {"uuid", gpu.uuid()}});
    if (!AddStep(info, nullptr, stamp, Figure::kGpuReading)) return;
    plan_.deep_passes.emplace_back(gpu.uuid(), pool_.Get(kGpuLastDeepPass, {device}));
    const google::protobuf::Reflection& fields = *v1::Gpu::GetReflection();
    for (const auto& [number, quantity] : kGpuQuantities) {
      const auto* field = v1::Gpu::descriptor()->FindFieldByNumber(number);
      if (!fields.HasField(gpu, field)) continue;
      auto* step =
          AddStep(pool_.Get(quantity.family, {device}), &quantity, stamp, Figure::kGpuReading);
      if (!step) continue;
      step->integer = field->cpp_type() == field->CPPTYPE_UINT64;
      places_.push_back(step->integer ? PlaceOf(fields.GetUInt64(gpu, field))
                                      : PlaceOf(fields.GetDouble(gpu, field)));
    }
  }

  void AddCounter(const Quantity& quantity, Labels labels, uint64_t mark,
                  const std::shared_ptr<const Series>& stamp, Figure::Kind kind) {
    auto* step = AddStep(pool_.Get(quantity.family, labels), &quantity, stamp, kind);
    if (!step) return;
    step->integer = true;
    places_.push_back(PlaceOf(mark));
  }

  void AddPort(const v1::IbPort& port) {
    const std::string name = PortDevice(port).name;
    const std::shared_ptr<const Series> stamp = pool_.Get(kIbReadAt, {});
    for (const v1::IbPort::Counter& counter : port.counters()) {
      if (!counter.has_value()) continue;
      AddCounter(kIbErrors, {{"device", name}, {"counter", counter.name()}}, counter.value(), stamp,
                 Figure::kIbReading);
    }
  }

  void AddNvlinks(const v1::NvlinkGpu& gpu) {
    const std::string name = absl::StrCat("gpu", gpu.index());
    const std::shared_ptr<const Series> stamp = pool_.Get(kNvlinkReadAt, {});
    const auto add = [&](const char* counter, uint64_t mark) {
      AddCounter(kNvlinkErrors, {{"device", name}, {"counter", counter}}, mark, stamp,
                 Figure::kNvlinkReading);
    };
    if (gpu.has_replay_errors()) add("replay", gpu.replay_errors());
    if (gpu.has_crc_errors()) add("crc", gpu.crc_errors());
    if (gpu.has_recoveries()) add("recovery", gpu.recoveries());
    if (gpu.has_failed_recoveries()) add("failed_recovery", gpu.failed_recoveries());
  }

  void AddMeasurement(const v1::Measurement& figure) {
    const Label category = {"category", figure.category()};
    const Label device = {"device", figure.device()};
    const Label peer = {"peer", figure.peer()};
    const auto* known = absl::c_find_if(
        kCategoryQuantities, [&](auto& row) { return figure.category() == row.category->name; });
    const Quantity* quantity = &kSiteMeasurement;
    std::shared_ptr<const Series> series;
    if (known == std::end(kCategoryQuantities)) {
      series =
          pool_.Get(quantity->family,
                    {category, device, {"name", figure.name()}, peer, {"unit", figure.unit()}});
    } else {
      quantity = &known->quantity;
      absl::string_view name = figure.name();
      if (name == known->usual_name) name = "";
      series = pool_.Get(quantity->family, {device, {known->name_label, name}, peer});
    }
    const auto kind = figure.category() == kUtilization.name ? Figure::kUsage : Figure::kLasting;
    auto* step = AddStep(std::move(series), quantity, pool_.Get(kMeasuredAt, {category}), kind);
    if (!step) return;
    places_.push_back(PlaceOf(figure.value()));
    step->timed = figure.has_time_unix_us();
    if (step->timed) places_.push_back(PlaceOf(figure.time_unix_us()));
  }

  SeriesPool& pool_;
  FigurePlan plan_;
  std::vector<uint32_t> places_;
  absl::flat_hash_set<uint64_t> seen_;
  absl::flat_hash_map<uint64_t, uint32_t> stamps_;
};

double InBaseUnits(uint64_t bits, const FigurePlan::Step& step) {
  const double number = step.integer ? static_cast<double>(bits) : std::bit_cast<double>(bits);
  if (std::isnan(number)) return std::numeric_limits<double>::quiet_NaN();  // Never a stale mark.
  // 24.61 GB/s is a whole number of bytes a second, though the product of the doubles is not.
  if (step.quantity->times > 1) return std::round(number * step.quantity->times);
  return number / step.quantity->over;
}

}  // namespace

const std::vector<Figures::DeepPass>& Figures::deep_passes() const { return plan->deep_passes; }

std::shared_ptr<const FigurePlan> FigureReader::PlanOf(const Dictionary& dictionary) {
  const std::lock_guard lock(mu_);
  if (const auto found = recent_.find(dictionary.id()); found != recent_.end()) {
    return found->second;
  }
  const auto older = older_.extract(dictionary.id());
  if (recent_figures_ > kMaxRecentFigures || BootClock() - recent_since_ > kPlanLife) {
    older_ = std::exchange(recent_, {});
    recent_figures_ = 0;
    recent_since_ = BootClock();
    pool_ = SeriesPool();
  }
  auto plan = older.empty() ? std::make_shared<const FigurePlan>(Planner(pool_).Plan(dictionary))
                            : older.mapped();
  recent_figures_ += plan->steps.size() + 1;
  return recent_[dictionary.id()] = std::move(plan);
}

Figures FigureReader::Read(const LogEntry& entry, const Decoder& decoder) {
  Figures figures = {.plan = PlanOf(decoder.dictionary)};
  if (decoder.outline.frame.origin() == v1::Report::IMPORT) {
    figures.imported_unix_us = entry.arrival_unix_us;
  }
  const FigurePlan& plan = *figures.plan;
  figures.omitted = plan.omitted;
  figures.repeats = plan.repeats;
  std::vector<uint64_t> numbers;
  if (!plan.picker.Pick(entry.packed, &numbers)) return figures;  // Admission has ruled this out.

  // A sample from the future can make a receiver refuse the present, for every node. So the times
  // of a clock that runs ahead are moved back, all by as much.
  const int64_t arrival = entry.arrival_unix_us;
  const int64_t stated = entry.time_unix_us > 0 ? entry.time_unix_us : arrival;
  const int64_t ahead = std::max<int64_t>(stated - arrival, 0);
  std::vector<int64_t> newest(plan.stamps.size());
  figures.all.reserve(plan.steps.size() + plan.stamps.size());
  auto number = numbers.begin();
  for (const FigurePlan::Step& step : plan.steps) {
    const double value = step.quantity ? InBaseUnits(*number++, step) : 1;
    const int64_t own = step.timed ? std::bit_cast<int64_t>(*number++) : stated;
    const int64_t time = std::min(std::max(own, ahead) - ahead, arrival);
    newest[step.stamp] = std::max(newest[step.stamp], time);
    figures.all.push_back({step.series.get(), value, time, plan.stamps[step.stamp].kind});
  }
  for (size_t i = 0; i < newest.size(); ++i) {
    figures.all.push_back(
        {plan.stamps[i].series.get(), WholeSeconds(newest[i]), newest[i], plan.stamps[i].kind});
    if (figures.all.back().is_reading()) figures.readings.set(plan.stamps[i].kind);
  }
  return figures;
}

}  // namespace vitals::telemetry
