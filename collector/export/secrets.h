// Secrets, from files and from a site's command. No error holds any part of one.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <stop_token>
#include <string>
#include <vector>

namespace vitals::telemetry {

// The file's one line, less the white space around it. NotFound if it is missing or empty.
absl::StatusOr<std::string> ReadSecret(const std::string& path);

// A token that a command prints. For one thread.
class TokenCommand {
 public:
  explicit TokenCommand(std::vector<std::string> argv) : argv_(std::move(argv)) {}

  // Runs the command, unless it did so in the last few minutes.
  absl::StatusOr<std::string> Get(const std::stop_token& stop);
  // For when the receiver has refused the token.
  void Forget() { token_.clear(); }

 private:
  const std::vector<std::string> argv_;
  std::string token_;
  absl::Duration fetched_at_;
};

}  // namespace vitals::telemetry
