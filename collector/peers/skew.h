// Driver, VBIOS and firmware versions that few like nodes have.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "vitals/v1/peers_state.pb.h"
#include "vitals/v1/report.pb.h"

namespace vitals {

// An entry for each kind of version that the report gives.
std::vector<v1::HeldVersions> VersionsIn(const v1::Report& report, const std::string& hardware);

class Skew {
 public:
  using Held = std::map<std::string, v1::HeldVersions>;  // By code.

  // An import replaces only an older import. Returns whether anything changed.
  bool Set(const std::string& node, const v1::HeldVersions& held);
  void Accept(const std::string& node, const std::string& code);
  void Forget(const std::string& node);

  // The nodes whose findings may have changed because other nodes' versions have.
  std::vector<std::string> Refresh();

  std::vector<v1::Finding> FindingsOf(const std::string& node) const;
  const Held& HeldBy(const std::string& node) const;

 private:
  struct Census {
    std::map<std::string, std::set<std::string>> holders;  // By version.
    size_t nodes = 0;
    // As of the last Refresh.
    std::string usual;
    std::set<std::string> odd;
  };
  using CensusKey = std::pair<std::string, std::string>;  // The code and the cohort.

  void Count(const std::string& node, const v1::HeldVersions& held, bool add);

  absl::flat_hash_map<std::string, Held> held_;
  std::map<CensusKey, Census> censuses_;
  std::set<CensusKey> stale_;
};

}  // namespace vitals
