// The agent's configuration: one file for a whole cluster.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "common/host_set.h"
#include "vitals/v1/config.pb.h"

namespace re2 {
class RE2;
}

namespace vitals {

// Reads and validates the whole file, overrides included. `name` is for messages.
absl::StatusOr<v1::Config> ParseConfig(absl::string_view text, absl::string_view name);

// As root, refuses a file that others can write.
absl::StatusOr<v1::Config> LoadConfig(const std::string& path);

// What a cluster's configuration says for each of its nodes.
class NodeConfigs {
 public:
  explicit NodeConfigs(v1::Config cluster);

  // Applies, in order, the overrides that match `node`. See Overlay. Of two site checks with one
  // name, the later is kept.
  v1::Config For(const std::string& node) const;

 private:
  struct Override {
    HostSet nodes;
    std::shared_ptr<const re2::RE2> pattern;
    v1::Config settings;
  };
  v1::Config common_;
  std::vector<Override> overrides_;
};

// Tells apart configurations that may judge differently.
std::string PolicyHash(const v1::Config& config);

}  // namespace vitals
