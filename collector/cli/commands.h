// The CLI's commands. Each prints its answer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collector/cli/connection.h"

namespace vitals {

struct CommandOptions {
  std::string format = "text";
  std::vector<std::string> nodes;  // Host lists.
  std::vector<std::string> verdicts;
  std::optional<std::string> since;
  std::optional<std::string> until;
  bool follow = false;
  bool by_deep_pass = false;
  std::optional<std::string> no_deep_pass_since;
  bool observed = false;

  std::string reason;
  std::string device;
  std::string code;
  std::optional<std::string> length;
  bool lift = false;
  bool release = false;

  bool deep = false;
  bool when_idle = false;
  std::vector<std::string> only;
  std::optional<std::string> timeout;
  uint32_t parallel = 0;
  bool quiet = false;

  bool evidence = false;
  std::optional<uint32_t> limit;
  std::string job;
  uint32_t run = 0;
  std::optional<std::string> ended;
  std::string policy;
  std::vector<std::string> resources;
  std::vector<std::string> phases;
  std::string by;
};

absl::Status NodesCommand(Connection& collector, const CommandOptions& options);
absl::Status NodeCommand(Connection& collector, const CommandOptions& options);
absl::Status EvidenceCommand(Connection& collector, const CommandOptions& options);
absl::Status EventsCommand(Connection& collector, const CommandOptions& options);
absl::Status DrainsCommand(Connection& collector, const CommandOptions& options);

absl::Status ForgetCommand(Connection& collector, const CommandOptions& options);
absl::Status ClearCommand(Connection& collector, const CommandOptions& options);
absl::Status MuteCommand(Connection& collector, const CommandOptions& options);
absl::Status BrakeCommand(Connection& collector, const CommandOptions& options);

// Gives the exit status.
absl::StatusOr<int> SweepCommand(Connection& collector, const CommandOptions& options);

}  // namespace vitals
