#include "agent/state/advance.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <set>

#include "agent/state/jobs.h"
#include "checks/check.h"
#include "checks/config/config.h"
#include "checks/drain/proof.h"
#include "checks/judge.h"

namespace vitals {
namespace {

const v1::CheckRun* RunOf(const v1::Report& report, absl::string_view check) {
  const auto run = absl::c_find_if(report.checks(), [&](auto& r) { return r.name() == check; });
  return run == report.checks().end() ? nullptr : &*run;
}

bool Holds(const Findings& findings, const v1::Finding& finding) {
  return absl::c_any_of(findings, [&](const v1::Finding& f) { return SameFinding(f, finding); });
}

void RetireRemovedChecks(const v1::Config& config, const Findings& standing, v1::Report* report) {
  for (const v1::Finding& finding : standing) {
    const std::string& name = finding.check();
    const bool defined = FindCheck(name) != nullptr ||
                         absl::c_any_of(config.site(), [&](auto& s) { return s.name() == name; });
    if (name == kHoldCheck ||
        (defined && !std::ranges::contains(config.checks().disabled(), name)) ||
        RunOf(*report, name) != nullptr) {
      continue;
    }
    v1::CheckRun* run = report->add_checks();
    run->set_name(name);
    run->set_state(v1::CheckRun::SKIPPED);
    run->set_reason("no longer configured");
    v1::Statement* pass = report->add_statements();
    pass->set_check(name);
    pass->set_verdict(v1::HEALTHY);
  }
}

// Runs overlap, and one that looked before a fault appeared must not clear it.
bool IsNewerThan(const v1::Finding& finding, const v1::Report& report) {
  const Check* check = FindCheck(finding.check());
  return RunsChecks(report.origin()) && finding.boot_id() == report.boot_id() &&
         finding.first_uptime_seconds() > report.uptime_seconds() &&
         (check == nullptr || !check->keeps_cursor);
}

void Carry(const v1::Finding& finding, v1::Report* report) {
  if (Holds(report->findings(), finding)) return;
  *report->add_findings() = finding;
  report->mutable_findings()->rbegin()->set_carried(true);
}

void RememberGpus(const v1::Report& report, v1::Report* known) {
  if (!report.bus_gpus().empty()) {
    *known->mutable_bus_gpus() = report.bus_gpus();
    for (v1::BusGpu& gpu : *known->mutable_bus_gpus()) gpu.clear_hidden();
  }
  if (report.gpus().empty()) return;
  known->clear_gpus();
  for (const v1::Gpu& gpu : report.gpus()) {
    v1::Gpu* kept = known->add_gpus();
    kept->set_index(gpu.index());
    if (gpu.has_minor_number()) kept->set_minor_number(gpu.minor_number());
    kept->set_uuid(gpu.uuid());
    kept->set_pci_address(gpu.pci_address());
  }
}

// An operator who clears a GPU that has left the bus says that it is meant to be gone.
void ForgetClearedGpus(const v1::Report& report, v1::Report* known) {
  auto& gpus = *known->mutable_bus_gpus();
  const auto cleared = [&](const v1::BusGpu& gpu) {
    return gpu.gone() && absl::c_any_of(report.cleared(), [&](const v1::Coverage& coverage) {
             return coverage.device_keys().empty() ||
                    std::ranges::contains(coverage.device_keys(), gpu.pci_address());
           });
  };
  gpus.erase(std::remove_if(gpus.begin(), gpus.end(), cleared), gpus.end());
}

bool Differ(const Findings& before, const Findings& after) {
  return !absl::c_equal(before, after, [](const v1::Finding& a, const v1::Finding& b) {
    return SameFinding(a, b) && a.verdict() == b.verdict();
  });
}

bool HoldsNews(const v1::Report& report) {
  return report.origin() == v1::Report::CLEAR || report.has_drain() ||
         absl::c_any_of(report.measurements(),
                        [](const auto& figure) { return figure.category() != "UTILIZATION"; }) ||
         !report.kernel_log().events().empty();
}

// The one job that had the finding's GPU or, for any other part, the one job on the node.
std::string JobOf(const v1::Finding& finding, const std::vector<v1::Job>& jobs,
                  const v1::Report& gpus) {
  std::vector<std::string> candidates;
  for (const v1::Job& job : jobs) {
    if (MayBeUsing(job, finding, gpus)) candidates.push_back(job.id());
  }
  return candidates.size() == 1 ? candidates.front() : "";
}

// A finding stays with the job in which it was first seen.
void TieToJobs(const std::vector<v1::Job>& jobs, const Findings& before, const v1::Report& gpus,
               v1::Report* report) {
  for (v1::Finding& finding : *report->mutable_findings()) {
    const auto old = absl::c_find_if(before, [&](auto& f) { return SameFinding(f, finding); });
    if (old != before.end()) {
      finding.set_job(old->job());
    } else if (!jobs.empty() || report->origin() == v1::Report::PROLOG) {
      finding.set_job(JobOf(finding, jobs, gpus));
    }
  }
}

// Makes what stands under the hold's name agree with the hold, and tells the collector how.
void ShowHold(const v1::AgentState& state, Findings* standing, v1::Report* report) {
  v1::Report change;
  Findings faults = state.fleet_findings();
  faults.MergeFrom(*standing);
  const Findings wanted = HoldFindings(state.hold(), faults);
  for (v1::Finding finding : wanted) {
    finding.set_since_unix_us(report->time_unix_us());
    if (!Holds(*standing, finding)) *change.add_findings() = finding;
  }
  for (const v1::Finding& finding : *standing) {
    if (finding.check() != kHoldCheck || Holds(wanted, finding)) continue;
    v1::Coverage* ended = change.add_cleared();
    ended->add_codes(finding.code());
    ended->add_device_keys(finding.device_key());
  }
  ApplyReport(change, standing);
  report->MergeFrom(change);
}

// A GPU that was at fault and does not come back from a reboot is missing. Any other may have been
// taken out on purpose, which is for [expect] to say.
v1::Report FaultyGpus(const v1::AgentState& state) {
  v1::Report faulty;
  for (const v1::BusGpu& gpu : state.gpus().bus_gpus()) {
    if (absl::c_none_of(state.history().standing(), [&](const v1::Finding& finding) {
          return finding.device_key() == gpu.pci_address() && finding.verdict() >= v1::UNKNOWN;
        })) {
      continue;
    }
    v1::BusGpu* kept = faulty.add_bus_gpus();
    *kept = gpu;
    kept->set_one_of(std::max<uint32_t>(gpu.one_of(), state.gpus().bus_gpus_size()));
  }
  return faulty;
}

void NoteDeepRun(const v1::Report& report, v1::AgentState* state) {
  const bool ran = absl::c_any_of(report.checks(), [](const v1::CheckRun& run) {
    const Check* check = FindCheck(run.name());
    return check != nullptr && check->deep && run.state() != v1::CheckRun::SKIPPED;
  });
  if (ran) state->set_last_deep_unix_us(report.time_unix_us());
}

}  // namespace

void EnterBoot(const std::string& boot_id, v1::AgentState* state) {
  if (state->boot_id() == boot_id) return;
  state->set_boot_id(boot_id);
  NoteUnproven(state->history().standing(), state->mutable_hold());
  state->mutable_history()->clear_counters();
  state->clear_cursors();
  *state->mutable_gpus() = FaultyGpus(*state);
  state->clear_daemon_gpu_uptime_seconds();
  state->clear_validation_uptime_seconds();
}

bool Advance(const v1::Config& config, const std::vector<std::string>& only,
             const std::vector<v1::Job>& jobs, v1::AgentState* state, v1::Report* report) {
  Findings& standing = *state->mutable_history()->mutable_standing();
  const Findings before = standing;
  const bool checked = RunsChecks(report->origin());
  if (checked && only.empty()) RetireRemovedChecks(config, before, report);
  report->set_policy_hash(PolicyHash(config));
  Judge(config, state->mutable_history(), report);
  RememberGpus(*report, state->mutable_gpus());
  ForgetClearedGpus(*report, state->mutable_gpus());
  TieToJobs(jobs, before, state->gpus(), report);
  for (const v1::Finding& finding : before) {
    if (IsNewerThan(finding, *report)) Carry(finding, report);
  }
  ApplyReport(*report, &standing);
  if (report->origin() != v1::Report::SAMPLE) {
    ApplyProof(*report, standing, state->mutable_hold());
    ShowHold(*state, &standing, report);
  }
  for (const v1::Finding& finding : standing) {
    if (only.empty() || std::ranges::contains(only, finding.check())) Carry(finding, report);
  }
  Conclude(report);
  if (report->origin() == v1::Report::SAMPLE) report->clear_findings();
  report->set_retention(Differ(before, standing) || HoldsNews(*report) ? v1::Report::NOTABLE
                                                                       : v1::Report::ROUTINE);

  // Repeated for a collector that has forgotten the node.
  if (checked && (state->drain().state() != v1::DrainStatus::IN_SERVICE ||
                  state->drain().restraint() != v1::DrainStatus::NO_RESTRAINT)) {
    *report->mutable_drain() = state->drain();
  }
  if (!only.empty()) report->set_partial(true);
  if (report->origin() == v1::Report::CLEAR) state->set_clear_count(state->clear_count() + 1);
  NoteDeepRun(*report, state);
  // A cleared fault may still be there, and what the kernel has logged may have changed a GPU.
  if (report->origin() == v1::Report::CLEAR || !report->kernel_log().events().empty()) {
    state->clear_daemon_gpu_uptime_seconds();
  }
  // A GPU node whose driver is down is still a GPU node.
  const std::string hardware = HardwareOf(*report);
  const v1::CheckRun* gpu = RunOf(*report, "gpu");
  const bool no_gpus = gpu != nullptr && gpu->state() == v1::CheckRun::SKIPPED &&
                       state->gpus().gpus().empty() && state->gpus().bus_gpus().empty();
  if (!hardware.empty() && (!report->gpus().empty() || no_gpus || state->hardware().empty())) {
    state->set_hardware(hardware);
  }
  report->set_hardware(state->hardware());
  return Differ(before, standing);
}

void Restore(const Findings& collectors, v1::AgentState* state) {
  v1::Report lost;
  for (const v1::Finding& finding : collectors) {
    if (!finding.imported() && finding.check() != "fleet" &&
        !Holds(state->history().standing(), finding)) {
      *lost.add_findings() = finding;
    }
  }
  ApplyReport(lost, state->mutable_history()->mutable_standing());
  RestoreHold(lost.findings(), state->mutable_hold());
  state->set_restored(true);
}

std::string HardwareOf(const v1::Report& report) {
  std::map<std::string, int> counts;
  for (const v1::Gpu& gpu : report.gpus()) {
    if (!gpu.product_name().empty()) ++counts[gpu.product_name()];
  }
  if (report.gpus().empty() && !report.host().cpu_model().empty()) {
    counts[report.host().cpu_model()] = std::max(report.host().sockets(), 1U);
  }
  return absl::StrJoin(counts, " + ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, "x ", entry.first);
  });
}

std::string FindDeviceKey(const v1::AgentState& state, absl::string_view name) {
  const std::string address = NormalizePciAddress(name).value_or(std::string(name));
  for (const v1::Finding& finding : state.history().standing()) {
    if (finding.device() == name || finding.device_key() == address ||
        absl::EqualsIgnoreCase(finding.uuid(), name)) {
      return finding.device_key();
    }
  }
  const v1::Gpu* gpu = FindGpu(state.gpus(), name);
  return gpu == nullptr ? "" : GpuDevice(*gpu).key;
}

}  // namespace vitals
