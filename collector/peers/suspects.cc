#include "collector/peers/suspects.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <ranges>
#include <tuple>

#include "checks/deep/pairs.h"
#include "checks/deep/peer_codes.h"
#include "checks/report/categories.h"
#include "collector/fleet/node_state.h"
#include "collector/peers/series_rules.h"
#include "collector/view/outliers.h"

namespace vitals {
namespace {

using Charges = std::map<std::string, std::vector<const Series*>>;  // By the device's name.

bool IsOut(const Series& series) { return series.outlier || series.drifted; }

bool IsPair(const v1::Measurement& shape) {
  return shape.category() == kPeerToPeer.name && !shape.peer().empty();
}

// The pairs that are half as slow vote too: when a GPU is near the limit, noise picks which of its
// pairs cross it, and one pair alone does not say which end is at fault.
void ChargePairs(const std::vector<const Series*>& measured, Charges* charges) {
  double mildest = 1;
  for (const Series* series : measured) {
    if (IsOut(*series)) mildest = std::min(mildest, ShortfallOf(*series));
  }
  std::vector<const Series*> slow;
  std::vector<DevicePair> pairs;
  for (const Series* series : measured) {
    if (!IsOut(*series) && ShortfallOf(*series) < mildest / 2) continue;
    slow.push_back(series);
    pairs.emplace_back(series->slot->shape.device(), series->slot->shape.peer());
  }
  const bool nearly_all = slow.size() * 10 >= measured.size() * 9;
  for (const auto& [name, places] : BlamePairs(pairs, nearly_all ? slow.size() : measured.size())) {
    for (const size_t place : places) {
      if (IsOut(*slow[place])) (*charges)[name].push_back(slow[place]);
    }
  }
}

Charges ChargeDevices(const FigureSource& source) {
  Charges charges;
  std::map<const Cohort*, std::vector<const Series*>> pairs;
  for (const auto& [id, series] : source.series) {
    if (IsPair(series.slot->shape)) {
      pairs[series.slot->cohort].push_back(&series);
    } else if (IsOut(series)) {
      charges[series.slot->shape.device()].push_back(&series);
    }
  }
  for (const auto& [cohort, measured] : pairs) ChargePairs(measured, &charges);
  return charges;
}

v1::Outlier RowOf(const Series& series, const std::string& device) {
  const v1::Measurement& shape = series.slot->shape;
  v1::Outlier row;
  row.set_node(series.node->name);
  row.set_device(device);
  row.set_category(shape.category());
  row.set_name(shape.name());
  if (IsPair(shape)) row.set_pair(absl::StrCat(shape.device(), " to ", shape.peer()));
  row.set_value(series.value);
  row.set_unit(shape.unit());
  if (series.peer_median > 0) row.set_peer_median(Widened(series.peer_median));
  if (series.baseline > 0) row.set_baseline(Widened(series.baseline));
  const float reference = series.outlier ? series.peer_median : series.baseline;
  row.set_worse_percent(std::round(1000 * WorseBy(series, series.value, reference)) / 10);
  row.set_code(series.outlier ? PeerCode("peer-outlier").name : PeerCode("peer-drift").name);
  row.set_verdict(series.far ? v1::UNHEALTHY : v1::DEGRADED);
  row.set_imported(series.imported);
  row.set_hardware(series.slot->cohort->hardware);
  row.set_time_unix_us(series.time_unix_us);
  return row;
}

std::vector<v1::Outlier> RowsOf(const std::vector<const Series*>& figures,
                                const std::string& device) {
  std::map<std::string, v1::Outlier> worst;
  for (const Series* series : figures) {
    v1::Outlier row = RowOf(*series, device);
    v1::Outlier& kept = worst[row.category()];
    const uint32_t count = kept.figures() + 1;
    if (count == 1 || WorseOutlier(row, kept)) kept = std::move(row);
    kept.set_figures(count);
  }
  std::vector<v1::Outlier> rows;
  rows.reserve(worst.size());
  for (auto& [category, row] : worst) rows.push_back(std::move(row));
  absl::c_sort(rows, WorseOutlier);
  return rows;
}

// A drain's reason holds only a code and a device, and must say what has to pass.
std::string PartToProve(const v1::Outlier& whole) {
  const Category* category = FindCategory(whole.category());
  return category == nullptr ? "" : category == &kPeerToPeer ? kAllGpus : category->check;
}

v1::Finding FindingOf(const std::vector<v1::Outlier>& rows, const Device& device) {
  const v1::Outlier& worst = rows.front();
  v1::Finding finding =
      FleetFinding(IsDrift(worst) ? PeerCode("peer-drift") : PeerCode("peer-outlier"));
  finding.set_verdict(worst.verdict());
  finding.set_imported(worst.imported());
  if (worst.imported()) finding.set_since_unix_us(worst.time_unix_us());
  finding.set_device(device.name.empty() && IsLiveFault(finding) ? PartToProve(worst)
                                                                 : device.name);
  finding.set_device_key(device.key);
  finding.set_uuid(device.uuid);
  finding.set_message(OutlierMessage(worst));
  for (size_t i = 1; i < rows.size(); ++i) finding.add_evidence(OutlierMessage(rows[i]));
  return finding;
}

// A slow GPU slows an all-reduce, and a slow socket the whole node's STREAM.
bool Explains(const Suspect& part, const v1::Outlier& whole) {
  return part.finding.verdict() >= whole.verdict() &&
         absl::c_any_of(part.rows, [&](const v1::Outlier& row) {
           return row.category() == whole.category() ||
                  (absl::StartsWith(whole.category(), "NCCL_") &&
                   absl::StartsWith(row.category(), "GPU_"));
         });
}

}  // namespace

v1::Finding FleetFinding(const Code& code) {
  v1::Finding finding;
  finding.set_check(kFleetCheck);
  finding.set_code(code.name);
  finding.set_verdict(code.verdict);
  finding.set_action(code.action);
  return finding;
}

bool SameOutcome(const v1::Finding& a, const v1::Finding& b) {
  return SameFinding(a, b) && a.verdict() == b.verdict() && a.imported() == b.imported() &&
         a.device() == b.device() && a.uuid() == b.uuid();
}

bool SameStatement(const v1::Finding& a, const v1::Finding& b) {
  return SameOutcome(a, b) && a.message() == b.message();
}

bool WorseOutlier(const v1::Outlier& a, const v1::Outlier& b) {
  const auto rank = [](const v1::Outlier& row) {
    return std::tuple(-row.verdict(), IsDrift(row), row.imported(), -row.worse_percent(),
                      std::tie(row.node(), row.device(), row.category(), row.name(), row.pair()),
                      row.time_unix_us(), row.value());
  };
  return rank(a) < rank(b);
}

std::vector<Suspect> FindSuspects(const FigureSource& source) {
  if (absl::c_none_of(source.series, [](auto& entry) { return IsOut(entry.second); })) return {};
  Charges charges = ChargeDevices(source);
  std::vector<Suspect> suspects;
  // Backwards, so that the whole node comes last.
  for (auto& [name, figures] : std::views::reverse(charges)) {
    if (name.empty()) {
      std::erase_if(figures, [&](const Series* series) {
        const v1::Outlier row = RowOf(*series, "");
        const auto part = absl::c_find_if(suspects, [&](auto& s) { return Explains(s, row); });
        if (part != suspects.end()) part->figures.push_back(series);
        return part != suspects.end();
      });
      if (figures.empty()) continue;
    }
    const auto known = source.devices.find(name);
    const bool has_key = known != source.devices.end() && !known->second.key.empty();
    Suspect& suspect = suspects.emplace_back();
    suspect.rows = RowsOf(figures, name);
    suspect.finding = FindingOf(suspect.rows, has_key ? known->second : NamedDevice(name));
    suspect.figures = std::move(figures);
  }
  return suspects;
}

}  // namespace vitals
