#include "collector/export/secrets.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>

#include <atomic>
#include <cstdlib>

#include "checks/site/trust.h"
#include "common/files.h"
#include "common/status.h"
#include "common/subprocess.h"
#include "common/units.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kMaxSecretBytes = size_t{32} << 10;
// Azure's CLI gives a token that has at least five minutes left.
constexpr absl::Duration kTokenLife = absl::Minutes(4);
constexpr absl::Duration kTokenDeadline = absl::Minutes(1);

absl::StatusOr<std::string> OneLineOf(absl::string_view text, absl::string_view source) {
  text = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (text.empty()) return absl::NotFoundError(absl::StrCat(source, " is empty"));
  if (absl::c_any_of(text, absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(absl::StrCat(source, " is not one line of UTF-8 text"));
  }
  return std::string(text);
}

}  // namespace

absl::StatusOr<std::string> ReadSecret(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxSecretBytes));
  return OneLineOf(text, path);
}

absl::StatusOr<std::string> TokenCommand::Get(const std::stop_token& stop) {
  if (!token_.empty() && BootClock() - fetched_at_ < kTokenLife) return token_;
  std::atomic<bool> cancel = false;
  const std::stop_callback on_stop(stop, [&] { cancel = true; });
  Command command = {.argv = argv_,
                     .deadline = absl::Now() + kTokenDeadline,
                     .max_output_bytes = kMaxSecretBytes,
                     .cancel = &cancel};
  ASSIGN_OR_RETURN(command.argv[0], FindProgram(argv_[0]));
  RETURN_IF_ERROR(RequireTrustedCommand(command.argv));
  if (const char* home = std::getenv("HOME")) command.environment = {absl::StrCat("HOME=", home)};
  ASSIGN_OR_RETURN(const Output output, RunCommand(command));
  if (!output.succeeded()) {  // What it printed could hold a secret.
    return absl::UnavailableError(
        absl::StrCat(argv_[0], " ", output.Describe(), "; run token_command by hand to see why"));
  }
  ASSIGN_OR_RETURN(token_, OneLineOf(output.out, "the output of " + argv_[0]));
  fetched_at_ = BootClock();
  return token_;
}

}  // namespace vitals::telemetry
