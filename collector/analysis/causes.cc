#include "collector/analysis/causes.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "checks/catalog.h"
#include "checks/check.h"
#include "checks/drain/codes.h"
#include "checks/drain/proof.h"
#include "checks/host/codes.h"
#include "checks/kernel_log/codes.h"

namespace vitals {
namespace {

// Besides the Xids whose action is to debug the job.
constexpr absl::string_view kJobsDoing[] = {KernelLogCode("xid-45").name,
                                            KernelLogCode("driver-client-mismatch").name,
                                            DrainCode("gpu-leftover-process").name,
                                            DrainCode("gpu-leftover-memory").name,
                                            HostCode("load-high").name,
                                            HostCode("memory-low").name};

constexpr absl::string_view kHostHardware[] = {
    HostCode("cpu-count").name,         HostCode("dimm-missing").name,
    HostCode("memory-size").name,       HostCode("disk-missing").name,
    HostCode("filesystem-failed").name, HostCode("interface-missing").name,
    HostCode("interface-slow").name};

bool IsOfSettings(absl::string_view code) {
  return absl::EndsWith(code, "-unexpected") || absl::StartsWith(code, "gpu-driver-") ||
         code == "fabric-manager-down" || std::ranges::contains(kGeneralCodes, code, &Code::name);
}

}  // namespace

v1::Clue::Cause CauseOf(const v1::Finding& finding) {
  const absl::string_view code = finding.code();
  if (code == kRebooted || code == GeneralCode("node-silent").name) return v1::Clue::SILENCE;
  const Code* listed = FindCode(code);
  if (std::ranges::contains(kJobsDoing, code) ||
      (listed != nullptr && absl::string_view(listed->action) == kBlameJob)) {
    return v1::Clue::APPLICATION;
  }
  if (IsOfSettings(code)) return v1::Clue::SYSTEM;
  if (std::ranges::contains(kHostHardware, code)) return v1::Clue::HARDWARE;
  if (absl::StartsWith(code, "peer-") || absl::EndsWith(code, "-slow") || code == "below-minimum") {
    return v1::Clue::SLOWNESS;
  }
  const bool of_devices = finding.check() != "host" && FindCheck(finding.check()) != nullptr;
  return of_devices || absl::StartsWith(code, "nhc-") ? v1::Clue::HARDWARE : v1::Clue::SYSTEM;
}

bool IsOffence(const v1::Finding& finding) {
  return (finding.verdict() == v1::DEGRADED || finding.verdict() == v1::UNHEALTHY) &&
         finding.check() != kHoldCheck && CauseOf(finding) != v1::Clue::APPLICATION;
}

bool IsWorthNoting(const v1::Finding& finding) {
  if (finding.check() == kHoldCheck || finding.code() == GeneralCode("nothing-ran").name) {
    return false;
  }
  return finding.verdict() > v1::HEALTHY || CauseOf(finding) == v1::Clue::APPLICATION ||
         finding.code() == KernelLogCode("fault-before-reset").name;
}

bool IsLogged(const v1::Finding& finding) { return finding.check() == "kernel-log"; }

}  // namespace vitals
