// Answers that need the store. Each reads a page at a time and never holds up ingest.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <string>

#include "collector/fleet/fleet.h"
#include "collector/store/store.h"

namespace vitals {

class NodeFilter {
 public:
  // An empty host list lets every node through.
  static absl::StatusOr<NodeFilter> Of(absl::string_view host_list);
  bool Passes(const std::string& node) const { return names_.empty() || names_.contains(node); }
  // For LogRange::nodes. Null if every node passes.
  const absl::flat_hash_set<std::string>* names() const {
    return names_.empty() ? nullptr : &names_;
  }
  // An event of the whole fleet concerns every node.
  bool Concerns(const v1::Event& event) const;

 private:
  absl::flat_hash_set<std::string> names_;
};

// NotFound if the fleet has no such node.
absl::StatusOr<v1::NodeDetail> DescribeNode(const Fleet& fleet, Store& store,
                                            const std::string& node);

// Gives `take` each report, whole and with its id, in order of arrival, until it fails.
absl::Status ReadReports(Store& store, LogRange range, const NodeFilter& filter,
                         absl::FunctionRef<absl::Status(v1::Report)> take);

}  // namespace vitals
