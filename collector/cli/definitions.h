// Declaring a command of the CLI, and the flags that commands share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "collector/cli/commands.h"
#include "common/command_line.h"

namespace vitals {

struct CliFlags {
  ConnectionOptions connection;
  CommandOptions options;
  std::function<absl::StatusOr<int>(Connection&, const CommandOptions&)> run;  // The exit status.
};

// For a command that exits 0 whenever it was answered.
template <absl::Status (*Run)(Connection&, const CommandOptions&)>
absl::StatusOr<int> Plain(Connection& collector, const CommandOptions& options) {
  RETURN_IF_ERROR(Run(collector, options));
  return 0;
}

struct CliCommand {
  const char* name;
  const char* help;
  const char* examples;
  std::vector<std::string> formats;
  decltype(CliFlags::run) run;
};

inline std::vector<std::string> UsualFormats() { return {"text", "json", "csv"}; }
inline std::vector<std::string> FormatsOfNodes() { return {"text", "json", "csv", "hostlist"}; }

CLI::App* AddCliCommand(CLI::App& app, const CliCommand& definition, CliFlags* flags);
CLI::Option* AddHostList(CLI::App* command, const char* names, const char* help, CliFlags* flags);

void DefineAnalysis(CLI::App& app, CliFlags* flags);
void DefineExport(CLI::App& app, CliFlags* flags);
void DefineOutliers(CLI::App& app, CliFlags* flags);

}  // namespace vitals
