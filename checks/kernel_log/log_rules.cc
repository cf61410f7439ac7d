#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "checks/catalog.h"
#include "checks/kernel_log/codes.h"
#include "checks/kernel_log/kernel_log.h"
#include "checks/kernel_log/tally.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr uint64_t kNotableCorrectedPcieErrors = 10;
constexpr int kMaxFindingEvidence = 5;

// The events of one code on one device.
struct Incident {
  Device device;
  v1::Verdict verdict = v1::HEALTHY;
  uint64_t count = 0;
  double uptime_seconds = 0;
  int64_t time_unix_us = 0;
  bool over = true;
  std::vector<std::string> evidence;  // Of the worst event first.
};

v1::Verdict EventVerdict(const v1::KernelEvent& event, const Code& code) {
  if (event.before_reset() || event.severity() == v1::KernelEvent::HARMLESS) return v1::HEALTHY;
  if (event.severity() == v1::KernelEvent::NONFATAL) return v1::DEGRADED;
  if (event.severity() == v1::KernelEvent::FATAL) return v1::UNHEALTHY;
  const bool few = event.kind() == KernelLogCode("pcie-error-corrected").name &&
                   event.count() < kNotableCorrectedPcieErrors;
  return few ? v1::HEALTHY : code.verdict;
}

// By code, then device key.
std::map<std::pair<std::string, std::string>, Incident> Incidents(const v1::Report& report) {
  std::map<std::pair<std::string, std::string>, Incident> incidents;
  for (const v1::KernelEvent& event : report.kernel_log().events()) {
    const std::string name = EventCode(event);
    const Code* code = FindCode(name);
    if (code == nullptr) continue;
    Incident& incident = incidents[{name, event.device_key()}];
    const v1::Verdict verdict = EventVerdict(event, *code);
    incident.device = {event.device(), event.device_key(), event.uuid()};
    incident.evidence.insert(
        verdict > incident.verdict ? incident.evidence.begin() : incident.evidence.end(),
        event.evidence().begin(), event.evidence().end());
    incident.verdict = std::max(incident.verdict, verdict);
    incident.count += event.count();
    incident.time_unix_us = std::max(incident.time_unix_us, event.time_unix_us());
    incident.over = incident.over && event.before_reset();
    incident.uptime_seconds =
        std::max(incident.uptime_seconds,
                 event.has_uptime_seconds() ? event.uptime_seconds() : report.uptime_seconds());
  }
  return incidents;
}

bool WasCured(const v1::Finding& finding, const v1::KernelLog& log) {
  return (log.driver_loaded() && CuredByDriverLoad(finding.code())) ||
         (std::ranges::contains(log.reset_devices(), finding.device_key()) &&
          CuredByReset(finding.code())) ||
         (std::ranges::contains(log.recovered_devices(), finding.device_key()) &&
          finding.code() == KernelLogCode("xid-154").name);
}

// Adds what stands from earlier in this boot, so that a lesser line cannot undo a fatal one.
void Continue(const v1::Finding& before, Incident* incident) {
  incident->count += before.count();
  if (incident->device.uuid.empty()) incident->device.uuid = before.uuid();
  const bool worse = incident->verdict > before.verdict();
  incident->evidence.insert(worse ? incident->evidence.end() : incident->evidence.begin(),
                            before.evidence().begin(), before.evidence().end());
  const bool watched = before.hold_until_uptime_seconds() > 0;
  incident->verdict = std::max(incident->verdict, watched ? v1::DEGRADED : v1::UNHEALTHY);
}

void RaiseIncident(const std::string& name, const Incident& incident, const v1::Report& report,
                   const v1::Config& whole, Judgement& judgement) {
  const v1::KernelLogConfig& config = whole.kernel_log();
  const Code& listed = *FindCode(name);
  Code code = listed;
  code.name = name.c_str();
  code.verdict = incident.verdict;
  const bool fatal = incident.verdict == v1::UNHEALTHY;
  const absl::string_view action = listed.action;
  if (action == kResetGpuIfFatal) code.action = fatal ? kResetGpu : kWatchGpu;
  if (action == kRebootIfFatal) code.action = fatal ? kRebootSwitch : kWatchGpu;
  // The site's verdict also decides how long the finding stands.
  for (const std::string& key : {std::string(listed.name), name}) {
    if (whole.verdicts().contains(key)) code.verdict = whole.verdicts().at(key);
    if (config.actions().contains(key)) code.action = config.actions().at(key).c_str();
  }
  const bool watched =
      code.verdict == v1::DEGRADED || (code.verdict == v1::UNHEALTHY && code.hold_seconds > 0);
  const double until = incident.uptime_seconds + config.hold_ms() / 1e3;
  if (watched && until < report.uptime_seconds()) return;
  code.hold_seconds = 0;
  const absl::string_view meaning = code.meaning;
  const uint64_t count = std::max<uint64_t>(incident.count, 1);
  v1::Finding& finding =
      judgement.Fail(code, incident.device,
                     absl::StrCat(meaning.substr(0, meaning.find('.')),
                                  count > 1 ? absl::StrCat(" (", count, " times)") : "",
                                  incident.evidence.empty() ? "" : ": " + incident.evidence[0]));
  finding.set_count(count);
  if (incident.time_unix_us != 0) finding.set_since_unix_us(incident.time_unix_us);
  if (watched) finding.set_hold_until_uptime_seconds(until);
  for (const std::string& line : incident.evidence) {
    if (finding.evidence_size() < kMaxFindingEvidence &&
        !std::ranges::contains(finding.evidence(), line)) {
      finding.add_evidence(line);
    }
  }
}

}  // namespace

void JudgeKernelLog(const v1::Report& report, const v1::Config& config, Judgement& judgement) {
  if (!report.has_kernel_log()) return;
  const v1::KernelLog& log = report.kernel_log();
  if (report.origin() != v1::Report::IMPORT) judgement.PassEarlierBoots();
  for (const v1::Finding* before : judgement.standing()) {
    // One that is watched is carried until its time is up, whatever passes.
    if (before->hold_until_uptime_seconds() > 0 || WasCured(*before, log)) {
      judgement.Pass({.name = before->code().c_str()}, {.key = before->device_key()});
    }
  }
  for (auto& [key, incident] : Incidents(report)) {
    // A fault that has been cured stays on record, under a code that no site turns into a drain.
    if (incident.over) {
      judgement.Fail(KernelLogCode("fault-before-reset"), incident.device,
                     absl::StrCat(key.first, " was logged before the device was reset"));
      continue;
    }
    const v1::Finding* before = judgement.Standing(key.first, incident.device);
    const bool expired = before != nullptr && before->hold_until_uptime_seconds() > 0 &&
                         before->hold_until_uptime_seconds() < report.uptime_seconds();
    if (before != nullptr && before->boot_id() == report.boot_id() && !expired &&
        !WasCured(*before, log)) {
      Continue(*before, &incident);
    }
    RaiseIncident(key.first, incident, report, config, judgement);
  }
  if (log.lost_records() > 0) {
    judgement.Fail(KernelLogCode("kernel-log-gap"), {},
                   absl::StrCat(Counted(log.lost_records(), "record"), " overwritten unread"));
  }
}

}  // namespace vitals
