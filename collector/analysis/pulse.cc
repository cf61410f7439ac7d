#include "collector/analysis/pulse.h"

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "collector/analysis/times.h"

namespace vitals {
namespace {

constexpr int kPulsesKept = 10;
constexpr int64_t kOldestPulseUs = 30 * kMinuteUs;
constexpr double kLeastBusyPercent = 10;
constexpr double kSigmasPerMad = 1.4826;
constexpr double kOutlierSigmas = 5;
constexpr size_t kLeastNodesForSpread = 5;

// A node stands out when it is worse than the typical one by both margins.
struct Gauge {
  const char* name;
  const char* code;
  const char* unit;
  bool (v1::Pulse::*has)() const;
  double (v1::Pulse::*get)() const;
  bool low_is_bad;  // It is then a level, taken at its median. Otherwise it is averaged.
  double relative_margin;
  double absolute_margin;
};

constexpr Gauge kGauges[] = {
    {"clocks", "clock-low", " MHz on its slowest GPU", &v1::Pulse::has_clock_mhz,
     &v1::Pulse::clock_mhz, true, 0.07, 50},
    {"throttle time", "throttled", "% of the time throttled", &v1::Pulse::has_throttled_percent,
     &v1::Pulse::throttled_percent, false, 1, 5},
    {"link errors", "link-errors", " link errors a report", &v1::Pulse::has_link_errors,
     &v1::Pulse::link_errors, false, 9, 10},
    {"power", "power-low", " W on its weakest GPU", &v1::Pulse::has_power_watts,
     &v1::Pulse::power_watts, true, 0.25, 30},
};

// How much the counters have grown, and in what time. Nothing if they are not the same counters.
std::optional<std::pair<double, double>> Growth(uint32_t counters, uint64_t sum, int64_t time,
                                                v1::CounterSum* before) {
  if (counters == 0) return std::nullopt;
  std::optional<std::pair<double, double>> growth;
  if (counters == before->counters() && sum >= before->sum() && time > before->time_unix_us()) {
    growth.emplace(sum - before->sum(), time - before->time_unix_us());
  }
  before->set_counters(counters);
  before->set_sum(sum);
  before->set_time_unix_us(time);
  return growth;
}

void ReadGpuPulse(const Layout& layout, absl::Span<const uint64_t> readings, v1::Stay* stay,
                  v1::Pulse* pulse) {
  uint32_t counters = 0;
  uint64_t throttled_us = 0;
  std::optional<bool> throttled;
  for (const Layout::Gpu& gpu : layout.gpus) {
    const auto numbers = readings.first(Layout::kGpuNumbers);
    readings.remove_prefix(Layout::kGpuNumbers);
    if (gpu.minor && !stay->gpu_minors().empty() &&
        !std::ranges::contains(stay->gpu_minors(), *gpu.minor)) {
      continue;
    }
    counters += gpu.counts_throttling;
    throttled_us +=
        numbers[Layout::kSwThermal] + numbers[Layout::kHwThermal] + numbers[Layout::kPowerBrake];
    throttled = std::max(throttled, gpu.throttled);
    // An idle GPU lowers its own clock.
    if (gpu.states_utilization &&
        std::bit_cast<double>(numbers[Layout::kUtil]) < kLeastBusyPercent) {
      continue;
    }
    const auto clock = static_cast<double>(numbers[Layout::kClock]);
    const auto power = std::bit_cast<double>(numbers[Layout::kPower]);
    if (clock > 0 && (!pulse->has_clock_mhz() || clock < pulse->clock_mhz())) {
      pulse->set_clock_mhz(clock);
    }
    if (power > 0 && std::isfinite(power) &&
        (!pulse->has_power_watts() || power < pulse->power_watts())) {
      pulse->set_power_watts(power);
    }
  }
  if (const auto growth = Growth(counters, throttled_us, pulse->time_unix_us(),
                                 stay->mutable_sums(Layout::kLinkKinds))) {
    pulse->set_throttled_percent(100 * std::min(1.0, growth->first / growth->second));
  } else if (throttled && counters == 0) {
    pulse->set_throttled_percent(*throttled ? 100 : 0);
  }
}

// Reorders them.
double MedianOf(absl::Span<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

std::optional<double> FigureOf(const Gauge& gauge, const v1::Stay& stay, int64_t since) {
  absl::InlinedVector<double, kPulsesKept> values;
  for (const v1::Pulse& pulse : stay.pulses()) {
    if (pulse.time_unix_us() >= since && (pulse.*gauge.has)())
      values.push_back((pulse.*gauge.get)());
  }
  if (values.empty()) return std::nullopt;
  if (gauge.low_is_bad) return MedianOf(absl::MakeSpan(values));
  return std::ranges::fold_left(values, 0.0, std::plus()) / values.size();
}

// One gauge's figures, signed so that the greater is the worse.
struct GaugeFigures {
  std::vector<const v1::Stay*> measured;
  std::vector<double> badness;
};

// False if too few nodes have a figure.
bool CompareOn(const Gauge& gauge, const GaugeFigures& figures,
               std::vector<Straggler>* stragglers) {
  const auto& [measured, badness] = figures;
  if (badness.size() < 2) return false;
  std::vector<double> sorted = badness;
  std::ranges::sort(sorted);
  const double typical = sorted[(sorted.size() - 1) / 2];  // Of two, the better.
  double margin = std::max(gauge.absolute_margin, gauge.relative_margin * std::abs(typical));
  if (sorted.size() >= kLeastNodesForSpread) {
    for (double& value : sorted) value = std::abs(value - typical);
    margin = std::max(margin, kOutlierSigmas * kSigmasPerMad * MedianOf(absl::MakeSpan(sorted)));
  }
  for (size_t i = 0; i < measured.size(); ++i) {
    if (badness[i] - typical <= margin) continue;
    v1::Clue& clue = stragglers->emplace_back(measured[i]).clue;
    clue.set_cause(v1::Clue::SLOWNESS);
    clue.set_code(gauge.code);
    clue.set_time_unix_us(measured[i]->pulses().rbegin()->time_unix_us());
    clue.set_message(absl::StrFormat("%.0f%s, against %.0f for the job's typical node",
                                     std::abs(badness[i]), gauge.unit, std::abs(typical)));
  }
  return true;
}

}  // namespace

void NotePulse(const Layout& layout, absl::Span<const uint64_t> readings, int64_t time_unix_us,
               v1::Stay* stay) {
  auto& pulses = *stay->mutable_pulses();
  if (!pulses.empty() && time_unix_us <= pulses.rbegin()->time_unix_us()) return;
  while (stay->sums_size() <= Layout::kLinkKinds) stay->add_sums();
  if (pulses.size() < kPulsesKept) {
    pulses.Add();
  } else {
    std::rotate(pulses.pointer_begin(), pulses.pointer_begin() + 1, pulses.pointer_end());
  }
  v1::Pulse& pulse = *pulses.rbegin();
  pulse.Clear();
  pulse.set_time_unix_us(time_unix_us);
  ReadGpuPulse(layout, readings, stay, &pulse);
  readings.remove_prefix(layout.gpus.size() * Layout::kGpuNumbers);
  for (int kind = 0; kind < Layout::kLinkKinds; ++kind) {
    const uint32_t counters = layout.link_counters[kind];
    const uint64_t sum = std::ranges::fold_left(readings.first(counters), uint64_t{0}, std::plus());
    readings.remove_prefix(counters);
    if (const auto growth = Growth(counters, sum, time_unix_us, stay->mutable_sums(kind))) {
      pulse.set_link_errors(pulse.link_errors() + growth->first);
    }
  }
}

std::vector<Straggler> FindStragglers(absl::Span<const v1::Stay* const> stays,
                                      std::set<std::string>* compared) {
  std::vector<double> newest;
  for (const v1::Stay* stay : stays) {
    if (!stay->pulses().empty()) newest.push_back(stay->pulses().rbegin()->time_unix_us());
  }
  std::vector<Straggler> stragglers;
  if (newest.empty()) return stragglers;
  const int64_t since = static_cast<int64_t>(MedianOf(absl::MakeSpan(newest))) - kOldestPulseUs;
  std::array<GaugeFigures, std::size(kGauges)> figures;
  for (const v1::Stay* stay : stays) {
    for (size_t i = 0; i < figures.size(); ++i) {
      const std::optional<double> figure = FigureOf(kGauges[i], *stay, since);
      if (!figure) continue;
      figures[i].measured.push_back(stay);
      figures[i].badness.push_back(kGauges[i].low_is_bad ? -*figure : *figure);
    }
  }
  for (size_t i = 0; i < figures.size(); ++i) {
    if (CompareOn(kGauges[i], figures[i], &stragglers)) compared->insert(kGauges[i].name);
  }
  return stragglers;
}

}  // namespace vitals
