// Peers as one message, and back. The statistics are saved too, since they may be a few runs old.
#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <span>

#include "checks/catalog.h"
#include "checks/report/codec.h"
#include "collector/peers/peers.h"
#include "collector/peers/series_rules.h"
#include "common/status.h"

namespace vitals {
namespace {

using Saved = v1::PeersState;
using SlotNumbers = absl::flat_hash_map<const Slot*, uint32_t>;

// Raise it when the state, or the way it is derived, changes: the log is then read again.
constexpr uint32_t kPeersStateVersion = 2;

constexpr std::array kSavedFlags = {&Series::may_condemn, &Series::previous_may_condemn,
                                    &Series::outlier,     &Series::far,
                                    &Series::unconfirmed, &Series::drifted};
constexpr std::array kSavedNumbers = {&Series::previous, &Series::noise, &Series::peer_median};
constexpr size_t kNumbersPerSeries = kSavedNumbers.size() + kBaselineRuns;

void SaveDistribution(const Distribution& from, Saved::Distribution* saved) {
  saved->set_count(from.count);
  saved->mutable_modes()->Add(from.modes.begin(), from.modes.end());
  saved->set_spread(from.spread);
  saved->mutable_quantiles()->Add(from.quantiles.begin(), from.quantiles.end());
}

void SaveGroups(const PeerGroups& groups, Saved::Groups* saved) {
  if (groups.live) SaveDistribution(*groups.live, saved->mutable_live());
  if (groups.all) SaveDistribution(*groups.all, saved->mutable_all());
}

std::optional<Distribution> DistributionFrom(const Saved::Distribution& saved) {
  if (saved.modes().empty() || saved.quantiles().empty()) return std::nullopt;
  return Distribution{saved.count(),
                      {saved.modes().begin(), saved.modes().end()},
                      saved.spread(),
                      {saved.quantiles().begin(), saved.quantiles().end()}};
}

PeerGroups GroupsFrom(const Saved::Groups& saved) {
  return {DistributionFrom(saved.live()), DistributionFrom(saved.all())};
}

void SaveSource(const FigureSource& source, const SlotNumbers& numbers, Saved::Source* saved) {
  saved->set_hardware(source.hardware);
  saved->mutable_platform()->Add(source.platform.begin(), source.platform.end());
  for (const auto& [name, device] : source.devices) {
    Saved::Part& part = *saved->add_parts();
    part.set_name(name);
    part.set_key(device.key);
    part.set_uuid(device.uuid);
  }
  int64_t time_unix_us = 0;
  for (const auto& [id, series] : source.series) {
    saved->add_slots(numbers.at(series.slot));
    saved->add_values(series.value);
    saved->add_time_steps_us(series.time_unix_us - time_unix_us);
    time_unix_us = series.time_unix_us;
    uint32_t flags = 0;
    for (size_t bit = 0; bit < kSavedFlags.size(); ++bit) flags |= series.*kSavedFlags[bit] << bit;
    saved->add_flags(flags);
    for (const auto number : kSavedNumbers) saved->add_numbers(series.*number);
    saved->mutable_numbers()->Add(series.first.begin(), series.first.end());
  }
}

Series SeriesFrom(const Saved::Source& saved, int index) {
  Series series = {.value = saved.values(index)};
  for (size_t bit = 0; bit < kSavedFlags.size(); ++bit) {
    series.*kSavedFlags[bit] = (saved.flags(index) >> bit & 1) != 0;
  }
  const float* next = saved.numbers().data() + index * kNumbersPerSeries;
  for (const auto number : kSavedNumbers) series.*number = *next++;
  std::copy_n(next, kBaselineRuns, series.first.begin());
  series.first_count = absl::c_count_if(series.first, [](float run) { return run > 0; });
  FixBaseline(&series);
  return series;
}

absl::Status DamagedState() { return absl::DataLossError("it is damaged"); }

}  // namespace

v1::PeersState Peers::Save() const {
  Saved state;
  state.set_version(kPeersStateVersion);
  state.set_config(StableBytes(config_));
  SlotNumbers numbers;
  for (const auto& [key, cohort] : cohorts_.all()) {
    Saved::Cohort& saved = *state.add_cohorts();
    saved.set_hardware(cohort.hardware);
    SaveGroups(cohort.pooled, saved.mutable_pooled());
    saved.set_spread(cohort.spread);
    saved.set_changes(cohort.changes);
    for (const auto& [place, slot] : cohort.slots) {
      numbers.emplace(&slot, numbers.size());
      Saved::Slot& saved_slot = *saved.add_slots();
      *saved_slot.mutable_shape() = slot.shape;
      SaveGroups(slot.peers, saved_slot.mutable_peers());
    }
  }
  for (const auto& [name, node] : nodes_) {
    Saved::Node& saved = *state.add_nodes();
    saved.set_name(name);
    SaveSource(node.live, numbers, saved.mutable_live());
    SaveSource(node.imported, numbers, saved.mutable_imported());
    for (const auto& [code, held] : skew_.HeldBy(name)) *saved.add_versions() = held;
    *saved.mutable_findings() = node.findings;
  }
  return state;
}

absl::Status Peers::Restore(const v1::PeersState& state) {
  if (state.version() != kPeersStateVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("it has version ", state.version(), ", want ", kPeersStateVersion));
  }
  std::vector<Slot*> slots;
  for (const Saved::Cohort& cohort : state.cohorts()) {
    for (const Saved::Slot& slot : cohort.slots()) {
      slots.push_back(&cohorts_.SlotFor(cohort.hardware(), slot.shape()));
      slots.back()->peers = GroupsFrom(slot.peers());
    }
  }
  for (const Saved::Node& saved : state.nodes()) {
    Node& node = NodeNamed(saved.name());
    RETURN_IF_ERROR(RestoreSource(saved.live(), slots, &node, &node.live));
    RETURN_IF_ERROR(RestoreSource(saved.imported(), slots, &node, &node.imported));
    for (const v1::HeldVersions& held : saved.versions()) {
      if (FindCode(held.code()) == nullptr) return DamagedState();
      skew_.Set(node.name, held);
    }
    node.findings = saved.findings();
  }
  for (size_t first = 0; const Saved::Cohort& saved : state.cohorts()) {
    if (saved.slots().empty()) return DamagedState();
    Cohort& cohort = *slots[std::exchange(first, first + saved.slots_size())]->cohort;
    cohort.pooled = GroupsFrom(saved.pooled());
    cohort.spread = saved.spread();
    cohort.changes = saved.changes();
  }
  cohorts_.ForgoRefresh();
  skew_.Refresh();
  const bool new_rules = state.config() != StableBytes(config_);
  for (auto& [name, node] : nodes_) {
    Describe(&node);
    if (new_rules) unsettled_.insert(name);
  }
  return absl::OkStatus();
}

absl::Status Peers::RestoreSource(const v1::PeersState::Source& saved,
                                  const std::vector<Slot*>& slots, Node* node,
                                  FigureSource* source) {
  source->hardware = saved.hardware();
  if (saved.platform_size() != std::ssize(source->platform)) return DamagedState();
  absl::c_copy(saved.platform(), source->platform.begin());
  for (const Saved::Part& part : saved.parts()) {
    source->devices[part.name()] = {part.name(), part.key(), part.uuid()};
  }
  const int count = saved.slots_size();
  if (saved.values_size() != count || saved.time_steps_us_size() != count ||
      saved.flags_size() != count ||
      static_cast<size_t>(saved.numbers_size()) != count * kNumbersPerSeries) {
    return DamagedState();
  }
  source->series.reserve(count);
  uint64_t time_unix_us = 0;
  for (int i = 0; i < count; ++i) {
    if (saved.slots(i) >= slots.size() || !IsUsableValue(saved.values(i))) return DamagedState();
    Slot* slot = slots[saved.slots(i)];
    const auto [entry, is_new] = source->series.try_emplace(slot->series_id, SeriesFrom(saved, i));
    if (!is_new) return DamagedState();
    Series& series = entry->second;
    time_unix_us += saved.time_steps_us(i);
    series.time_unix_us = static_cast<int64_t>(time_unix_us);
    series.node = node;
    series.imported = source == &node->imported;
    cohorts_.Add(slot, &series);
  }
  return absl::OkStatus();
}

}  // namespace vitals
