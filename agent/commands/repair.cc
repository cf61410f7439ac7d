// The commands for root at a node that is being repaired.
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "agent/commands/commands.h"
#include "agent/commands/output.h"
#include "agent/commands/sending.h"
#include "agent/run/pause.h"
#include "agent/state/advance.h"
#include "common/program.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

// Longer than the gpu check's deadline.
constexpr absl::Duration kPausePatience = absl::Seconds(70);

std::string OperatorName() {
  const char* behind_sudo = std::getenv("SUDO_USER");
  if (behind_sudo != nullptr) return Excerpt(behind_sudo, 64);
  const passwd* account = getpwuid(getuid());
  return account ? Excerpt(account->pw_name, 64) : absl::StrCat("uid ", getuid());
}

// Another user's state is only that of their own checks, which no hook or daemon reads.
absl::Status RequireNodesOwnState(const Setup& setup) {
  if (setup.config.state_dir() == setup.system_state_dir) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("only root can do this for the node; for your own checks, add --state-dir ",
                   setup.config.state_dir()));
}

}  // namespace

absl::StatusOr<int> PauseCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Setup setup, LoadSetup(arguments.flags));
  RETURN_IF_ERROR(RequireNodesOwnState(setup));
  RETURN_IF_ERROR(PauseGpus(setup, arguments.pause_length, kPausePatience));
  Print(arguments.pause_length == absl::ZeroDuration()
            ? "GPU checks are on\n"
            : absl::StrCat("GPU checks are paused for ", DurationText(arguments.pause_length),
                           "; 'vitals-agent pause --for 0s' ends the pause\n"));
  return 0;
}

absl::StatusOr<int> ClearCommand(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Setup setup, LoadSendingSetup(arguments.flags));
  RETURN_IF_ERROR(RequireNodesOwnState(setup));
  RETURN_IF_ERROR(PrepareStateFolder(setup.config.state_dir()));
  Ledger ledger(setup.config.state_dir());
  v1::AgentState state = ledger.State();
  state.mutable_history()->mutable_standing()->MergeFrom(state.fleet_findings());
  if (arguments.flags.node.empty() && !state.reported_as().empty()) {
    setup.config.set_node(state.reported_as());
  }
  v1::Report report = BareReport(setup.config, v1::Report::CLEAR);
  report.set_cleared_by(absl::StrCat(OperatorName(), " at the node"));
  v1::Coverage* coverage = report.add_cleared();
  if (!arguments.device.empty()) {
    coverage->add_device_keys(FindDeviceKey(state, arguments.device));
    if (coverage->device_keys(0).empty()) {
      return absl::NotFoundError(
          absl::StrCat("no finding or GPU on this node is named '", arguments.device, "'"));
    }
  }
  // Spooled even with no collector at hand, which would otherwise hold the findings for good.
  const auto end_fleet_findings = [](v1::AgentState* now, v1::Report* clear) {
    Findings& findings = *now->mutable_fleet_findings();
    const auto ended = [&](const v1::Finding& finding) { return Ends(*clear, finding); };
    findings.erase(std::remove_if(findings.begin(), findings.end(), ended), findings.end());
  };
  ledger.Record({.config = setup.config, .spool = true, .complete = end_fleet_findings}, &report);
  if (ledger.HoldsUnsaved()) return absl::UnavailableError("nothing was cleared");

  std::string text;
  for (const v1::Finding& finding : state.history().standing()) {
    if (!Ends(report, finding)) continue;
    absl::StrAppend(&text, "cleared ", finding.code(), finding.device().empty() ? "" : " ",
                    Printable(finding.device()), "\n");
  }
  if (arguments.format == "json") {
    ReportPrinter(arguments.format).Add(report);
  } else {
    Print(text.empty() ? "nothing stood to be cleared\n" : text);
  }
  RETURN_IF_ERROR(
      SendSpool(setup, ledger, {{report.id(), report.node()}}, /*for_node=*/true).status);
  return 0;
}

}  // namespace vitals
