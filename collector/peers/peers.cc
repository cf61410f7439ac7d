#include "collector/peers/peers.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include "checks/drain/proof.h"
#include "checks/report/categories.h"
#include "collector/fleet/changes.h"
#include "collector/peers/series_rules.h"
#include "collector/peers/suspects.h"
#include "common/text.h"

namespace vitals {
namespace {

void AddWantedRuns(const Suspect& suspect, WantedRuns* runs) {
  const std::vector<std::string> proof =
      ProofChecks(suspect.finding.code(), suspect.finding.device());
  for (const Series* series : suspect.figures) {
    const Category* category = FindCategory(series->slot->shape.category());
    if (series->imported || category == nullptr) continue;
    if (series->unconfirmed) runs->to_confirm.insert(category->check);
    if (series->far && !std::ranges::contains(proof, category->check)) {
      runs->to_clear.insert(category->check);
    }
  }
}

v1::Placement PlacementOf(const Series& series) {
  v1::Placement placement;
  v1::Measurement& figure = *placement.mutable_figure() = series.slot->shape;
  figure.set_value(series.value);
  figure.set_time_unix_us(series.time_unix_us);
  if (series.baseline > 0) placement.set_baseline(Widened(series.baseline));
  placement.set_outlier(series.outlier);
  const Distribution* peers = PeersOf(series).distribution;
  if (peers == nullptr) return placement;
  placement.set_peers(peers->count);
  placement.set_peer_median(Widened(series.peer_median));
  placement.set_percentile(peers->Percentile(series.value));
  for (const float quantile : peers->quantiles) placement.add_quantiles(Widened(quantile));
  return placement;
}

}  // namespace

std::vector<std::string> Peers::Settle() {
  for (Cohort* cohort : cohorts_.Refresh()) {
    for (auto& [place, slot] : cohort->slots) {
      for (Series* series : slot.members) {
        // A standing row shows the newest median.
        if (CompareWithPeers(series) || series->outlier || series->drifted) {
          unsettled_.insert(series->node->name);
        }
      }
    }
  }
  for (std::string& name : skew_.Refresh()) unsettled_.insert(std::move(name));
  std::vector<std::string> changed;
  for (const std::string& name : std::exchange(unsettled_, {})) {
    if (Reconsider(&nodes_.at(name))) changed.push_back(name);
  }
  return changed;
}

Findings Peers::Describe(Node* node) {
  Findings findings;
  WantedRuns runs;
  node->rows.clear();
  for (const FigureSource* source : {&node->live, &node->imported}) {
    absl::flat_hash_set<std::string> taken;  // By live findings.
    for (const v1::Finding& finding : findings) {
      taken.insert({finding.device(), finding.device_key()});
    }
    for (Suspect& suspect : FindSuspects(*source)) {
      if (taken.contains(suspect.finding.device()) ||
          taken.contains(suspect.finding.device_key())) {
        continue;
      }
      AddWantedRuns(suspect, &runs);
      findings.Add(std::move(suspect.finding));
      absl::c_move(suspect.rows, std::back_inserter(node->rows));
    }
  }
  if (config_.skew()) {
    for (v1::Finding& finding : skew_.FindingsOf(node->name)) findings.Add(std::move(finding));
  }
  wanted_runs_.erase(node->name);
  if (!runs.to_confirm.empty() || !runs.to_clear.empty()) wanted_runs_[node->name] = runs;
  if (!findings.empty()) SortWorstFirst(&findings);
  return findings;
}

bool Peers::Reconsider(Node* node) {
  for (FigureSource* source : {&node->live, &node->imported}) {
    for (auto& [id, series] : source->series) CompareWithPeers(&series);
  }
  Findings findings = Describe(node);
  const bool has_news = std::exchange(node->has_news, false);
  if (absl::c_equal(findings, node->findings, has_news ? SameStatement : SameOutcome)) return false;
  node->findings.Swap(&findings);
  return true;
}

uint64_t Peers::RevisionOf(const std::string& node) const {
  const auto found = nodes_.find(node);
  return found == nodes_.end() ? 0 : found->second.revision;
}

size_t Peers::series_count() const {
  size_t count = 0;
  for (const auto& [key, cohort] : cohorts_.all()) count += cohort.size;
  return count;
}

Findings Peers::FindingsOf(const std::string& node) const {
  const auto found = nodes_.find(node);
  return found == nodes_.end() ? Findings() : found->second.findings;
}

std::vector<v1::Outlier> Peers::Outliers() const {
  std::vector<v1::Outlier> rows;
  for (const auto& [name, node] : nodes_) rows.append_range(node.rows);
  absl::c_sort(rows, WorseOutlier);
  return rows;
}

std::vector<v1::Placement> Peers::Placements(const std::string& name) const {
  const auto found = nodes_.find(name);
  if (found == nodes_.end()) return {};
  std::map<std::string, v1::Placement, decltype(&NaturalLess)> ordered(NaturalLess);
  for (const FigureSource* source : {&found->second.live, &found->second.imported}) {
    for (const auto& [id, series] : source->series) {
      const v1::Measurement& shape = series.slot->shape;
      ordered.try_emplace(absl::StrCat(shape.category(), "\t", shape.name(), "\t", shape.device(),
                                       "\t", shape.peer(), "\t", shape.method()),
                          PlacementOf(series));
    }
  }
  std::vector<v1::Placement> placements;
  placements.reserve(ordered.size());
  for (auto& [key, placement] : ordered) placements.push_back(std::move(placement));
  return placements;
}

}  // namespace vitals
