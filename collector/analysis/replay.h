// Judging stored records again under another policy.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "checks/config/config.h"
#include "collector/analysis/follower.h"
#include "collector/query/queries.h"

namespace vitals {

// Follows each node twice: as its reports were judged, and as the policy would have judged them.
// The rules are pure, so nothing that the policy names is run or read.
class Replayer {
 public:
  explicit Replayer(v1::Config policy) : configs_(std::move(policy)) {}

  // In the order of the log, which may have gaps.
  void AddReport(v1::Report report, const Outline& outline, Arrival arrival);
  void AddAction(const v1::Action& action, Arrival arrival);

  v1::ReplayAnswer Answer() const;

 private:
  struct Node {
    const v1::Config* config = nullptr;
    v1::NodeState actual;
    v1::NodeState replayed;
    v1::ReplayChange change;
    bool unexamined = false;
  };

  const v1::Config* ConfigOf(const std::string& node);
  static void JudgeAgain(v1::Report* report, Node* node);

  const NodeConfigs configs_;
  std::map<std::string, v1::Config> distinct_configs_;  // By their bytes.
  absl::node_hash_map<std::string, Node> nodes_;
  uint64_t reports_ = 0;
};

absl::StatusOr<v1::ReplayAnswer> ReplayLog(const Core& core, IndexFollower& follower,
                                           const v1::ReplayQuery& query, const NodeFilter& filter,
                                           StillWanted wanted);

}  // namespace vitals
