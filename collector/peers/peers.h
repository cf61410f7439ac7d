// Compares each node with its peers and with its own past. docs/peers.md gives the rules.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "checks/report/standing.h"
#include "collector/peers/cohorts.h"
#include "collector/peers/skew.h"
#include "vitals/v1/peers.pb.h"

namespace vitals {

// Past this many, a node's further figures are passed over. Eight GPUs give about a hundred.
inline constexpr size_t kMaxSeriesPerNode = 8192;

// The deep checks that are worth running again on one node.
struct WantedRuns {
  std::set<std::string> to_confirm;
  std::set<std::string> to_clear;  // Those that the proof for its return leaves out.
};

// Feed it the log's entries in order, and call Settle after each. What it concludes is then a
// function of the log alone. Not thread-safe, but the const methods may run together.
class Peers {
 public:
  explicit Peers(v1::PeersConfig config = {}) : config_(std::move(config)) {}
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;

  // For a new one. Fails on another version or on damage, and must then be discarded.
  absl::Status Restore(const v1::PeersState& state);
  v1::PeersState Save() const;

  void Observe(const v1::Report& report, int64_t arrival_unix_us);
  // An operator's clear. The figures behind the findings that it covers are forgotten, baselines
  // included, and versions are accepted until they change.
  void Clear(const std::string& node, absl::FunctionRef<bool(const v1::Finding&)> covers);
  void Forget(const std::string& node);

  // Judges what has come in. It gives the nodes whose findings have changed, which can include
  // nodes that said nothing, since their peers did.
  std::vector<std::string> Settle();

  // Rises whenever what is known of the node does. While it stays, a report with no benchmark that
  // has been observed once need not be again. 0 for a node that is not known.
  uint64_t RevisionOf(const std::string& node) const;
  size_t series_count() const;

  Findings FindingsOf(const std::string& node) const;
  std::vector<v1::Outlier> Outliers() const;  // Worst first.
  std::vector<v1::Placement> Placements(const std::string& node) const;
  const std::map<std::string, WantedRuns>& wanted_runs() const { return wanted_runs_; }

 private:
  struct Node : PeerNode {
    Findings findings;
    std::vector<v1::Outlier> rows;
    uint64_t revision = 0;
    bool has_news = false;  // So its findings' messages are worth restating.
  };

  Node& NodeNamed(const std::string& name);
  void NoteNews(Node* node);
  void TakeInventory(const v1::Report& report, int64_t time_unix_us, Node* node);
  void TakeDevice(const Device& device, Node* node, FigureSource* source);
  void TakeFigure(const v1::Measurement& figure, int64_t time_unix_us, bool may_condemn, Node* node,
                  FigureSource* source);
  void DropSeries(FigureSource* source, absl::FunctionRef<bool(const Series&)> matches);
  // Also sets its rows and the runs that it wants.
  Findings Describe(Node* node);
  bool Reconsider(Node* node);
  absl::Status RestoreSource(const v1::PeersState::Source& saved, const std::vector<Slot*>& slots,
                             Node* node, FigureSource* source);

  const v1::PeersConfig config_;
  absl::node_hash_map<std::string, Node> nodes_;
  Cohorts cohorts_{config_};
  Skew skew_;
  std::set<std::string> unsettled_;
  std::map<std::string, WantedRuns> wanted_runs_;
  uint64_t revision_ = 0;
};

}  // namespace vitals
