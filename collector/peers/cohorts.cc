#include "collector/peers/cohorts.h"

#include <absl/algorithm/container.h>
#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "checks/report/categories.h"

namespace vitals {
namespace {

constexpr size_t kSmallSlot = 64;
constexpr size_t kSmallCohort = 256;
constexpr size_t kLargeCohort = 4096;
constexpr size_t kRefreshesPerTurnover = 8;

// In a site's own category only the unit can tell.
Cohort::Better WhichIsBetter(const v1::Measurement& measurement) {
  constexpr absl::string_view kTimes[] = {"s", "sec", "seconds", "ms", "us", "usec", "µs", "ns"};
  const std::string unit = absl::AsciiStrToLower(measurement.unit());
  if (FindCategory(measurement.category()) != nullptr || absl::EndsWith(unit, "/s") ||
      absl::EndsWith(unit, "ps")) {
    return Cohort::Better::kHigher;
  }
  return absl::c_linear_search(kTimes, unit) ? Cohort::Better::kLower : Cohort::Better::kUnknown;
}

// A name less its number: mlx5_ib0 is unlike mlx5_an0.
absl::string_view DeviceKind(absl::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789:") + 1);
}

std::string CohortKeyOf(const std::string& hardware, const v1::Measurement& figure) {
  return absl::StrCat(hardware, "\n", figure.category(), "\n", figure.name(), "\n", figure.method(),
                      "\n", figure.size_bytes(), "\n", figure.nominal(), "\n", figure.unit(), "\n",
                      DeviceKind(figure.device()), "\n", DeviceKind(OtherEnd(figure)));
}

v1::Measurement ShapeOf(const v1::Measurement& figure) {
  v1::Measurement shape;
  shape.set_category(figure.category());
  shape.set_name(figure.name());
  shape.set_device(figure.device());
  shape.set_peer(OtherEnd(figure));
  shape.set_unit(figure.unit());
  shape.set_method(figure.method());
  if (figure.has_size_bytes()) shape.set_size_bytes(figure.size_bytes());
  if (figure.has_nominal()) shape.set_nominal(figure.nominal());
  return shape;
}

bool SpansEnoughNodes(const std::vector<Series*>& members, bool live_only) {
  absl::flat_hash_set<const PeerNode*> nodes;
  return absl::c_any_of(members, [&](const Series* series) {
    if (!live_only || !series->imported) nodes.insert(series->node);
    return nodes.size() >= kFewestPeerNodes;
  });
}

PeerGroups GroupsOf(const std::vector<Series*>& members) {
  std::vector<float> live, all;
  for (const Series* series : members) {
    const auto value = static_cast<float>(series->value);
    if (!series->imported) live.push_back(value);
    if (!series->imported || !series->node->live.series.contains(series->slot->series_id)) {
      all.push_back(value);
    }
  }
  PeerGroups groups;
  const bool same = live.size() == all.size();
  if (SpansEnoughNodes(members, true)) groups.live = Distribution::Of(std::move(live));
  if (same) {
    groups.all = groups.live;
  } else if (SpansEnoughNodes(members, false)) {
    groups.all = Distribution::Of(std::move(all));
  }
  return groups;
}

// One node more or less can decide whether a small slot is judged at all. A cohort with very many
// small slots, as when each node names its devices in its own way, cannot afford that care.
size_t WeightOfMember(const Slot& slot) {
  const bool decisive = slot.members.size() <= kSmallSlot && slot.cohort->size <= kLargeCohort;
  return decisive ? slot.cohort->size : 1;
}

void RefreshCohort(Cohort* cohort) {
  std::vector<float> live_spreads, spreads;
  for (auto& [place, slot] : cohort->slots) {
    slot.peers = GroupsOf(slot.members);
    if (slot.peers.live) live_spreads.push_back(slot.peers.live->spread);
    if (slot.peers.all) spreads.push_back(slot.peers.all->spread);
  }
  std::vector<Series*> everything;
  if (spreads.size() < cohort->slots.size()) {
    for (const auto& [place, slot] : cohort->slots) {
      everything.insert(everything.end(), slot.members.begin(), slot.members.end());
    }
  }
  cohort->pooled = GroupsOf(everything);
  cohort->spread = spreads.empty() ? 0 : MedianOf(live_spreads.empty() ? spreads : live_spreads);
  cohort->changes = 0;
}

}  // namespace

const std::string& OtherEnd(const v1::Measurement& figure) {
  const bool of_adapter =
      figure.category() == kIbWriteGdr.name || figure.category() == kIbWriteNonGdr.name;
  return (of_adapter ? v1::Measurement::default_instance() : figure).peer();
}

size_t SeriesId(const v1::Measurement& figure) {
  return absl::HashOf(figure.category(), figure.name(), figure.device(), OtherEnd(figure),
                      figure.method());
}

bool Fits(const Slot& slot, const std::string& hardware, const v1::Measurement& figure) {
  // Compared as the cohort's key spells it.
  const bool same_rate = slot.shape.nominal() == figure.nominal() ||
                         absl::StrCat(slot.shape.nominal()) == absl::StrCat(figure.nominal());
  return same_rate && slot.cohort->hardware == hardware &&
         slot.shape.size_bytes() == figure.size_bytes() && slot.shape.unit() == figure.unit();
}

Slot& Cohorts::SlotFor(const std::string& hardware, const v1::Measurement& measurement) {
  const auto [entry, is_new] = cohorts_.try_emplace(CohortKeyOf(hardware, measurement));
  Cohort& cohort = entry->second;
  if (is_new) cohort = {entry->first, hardware, &config_, WhichIsBetter(measurement)};
  Slot& slot = cohort.slots[{measurement.device(), OtherEnd(measurement)}];
  if (slot.cohort == nullptr) slot = {&cohort, SeriesId(measurement), ShapeOf(measurement)};
  return slot;
}

void Cohorts::Add(Slot* slot, Series* series) {
  series->slot = slot;
  series->index = slot->members.size();
  slot->members.push_back(series);
  ++slot->cohort->size;
  Touch(slot->cohort, WeightOfMember(*slot));
}

void Cohorts::Remove(Series* series) {
  Slot& slot = *series->slot;
  Cohort& cohort = *slot.cohort;
  series->slot = nullptr;
  slot.members.back()->index = series->index;
  slot.members[series->index] = slot.members.back();
  slot.members.pop_back();
  Touch(&cohort, WeightOfMember(slot));
  if (slot.members.empty()) cohort.slots.erase({slot.shape.device(), slot.shape.peer()});
  if (--cohort.size == 0) {
    stale_.erase(&cohort);
    cohorts_.erase(cohorts_.find(cohort.key));
  }
}

void Cohorts::Touch(Cohort* cohort, size_t changes) {
  cohort->changes += changes;
  if (cohort->changes * kRefreshesPerTurnover >= cohort->size || cohort->size <= kSmallCohort) {
    stale_.insert(cohort);
  }
}

std::vector<Cohort*> Cohorts::Refresh() {
  std::vector<Cohort*> refreshed(stale_.begin(), stale_.end());
  stale_.clear();
  for (Cohort* cohort : refreshed) RefreshCohort(cohort);
  return refreshed;
}

}  // namespace vitals
