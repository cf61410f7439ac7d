#include "checks/drain/drain.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <utility>

#include "checks/drain/codes.h"
#include "checks/drain/proof.h"
#include "checks/drain/reason.h"
#include "common/host_set.h"

namespace vitals {
namespace {

using Status = v1::DrainStatus;

constexpr absl::Duration kWeek = absl::Hours(7 * 24);
constexpr size_t kMostBlockers = 10;

constexpr absl::string_view kOverridingCodes[] = {"gpu-lost",
                                                  "gpu-missing",
                                                  "xid-79",
                                                  "gpu-ecc-uncorrectable",
                                                  "xid-48",
                                                  "xid-95",
                                                  "xid-140",
                                                  "gpu-remap-failed",
                                                  "gpu-memory-unrepairable",
                                                  "gpu-test-uncorrectable",
                                                  "memory-error-uncorrected"};

bool MatchesCode(absl::string_view pattern, const std::string& code) {
  return pattern == code ||
         (absl::ConsumeSuffix(&pattern, "N") && absl::StartsWith(code, pattern) &&
          absl::ascii_isdigit(code[pattern.size()]));
}

bool IsMuted(const v1::Finding& finding, const DrainSituation& situation) {
  return absl::c_any_of(situation.restraints.mutes(), [&](const v1::Mute& mute) {
    const std::string& device = mute.device();
    return absl::FromUnixMicros(mute.until_unix_us()) > situation.now &&
           MatchesCode(mute.code(), finding.code()) &&
           (device.empty() || device == finding.device() || device == finding.device_key() ||
            device == finding.uuid());
  });
}

bool IsObserved(const v1::Finding& finding, const DrainSituation& situation) {
  const v1::DrainConfig& config = situation.config;
  return config.observe() ||
         absl::c_any_of(config.observe_codes(),
                        [&](auto& code) { return MatchesCode(code, finding.code()); }) ||
         HostSet::Parse(config.observe_nodes()).value_or(HostSet()).Contains(situation.node);
}

// The unhealthy findings, and each pending validation as the fault that it follows.
struct Faults {
  std::vector<v1::Finding> draining;  // Those that need proof first.
  std::vector<std::pair<v1::Finding, Status::Restraint>> restrained;
};

absl::string_view WithoutRebootMark(absl::string_view reason) {
  return absl::StripSuffix(reason, " : reboot issued");
}

bool IsOut(const std::optional<v1::SchedulerView>& view) {
  return view && (view->drained() || view->down());
}

Faults SortFaults(const DrainSituation& situation, const v1::Hold& hold) {
  const bool put_back = situation.scheduler ? !IsOut(situation.scheduler) : situation.given_a_job;
  const bool still_out = hold.held() && !put_back;
  Faults faults;
  const auto add = [&](const v1::Finding& finding) {
    const Status::Restraint restraint = RestraintOn(finding, situation);
    // The brake stops new drains. It lets no sick node back.
    if (restraint == Status::NO_RESTRAINT || (restraint == Status::BRAKED && still_out)) {
      faults.draining.push_back(finding);
    } else {
      faults.restrained.emplace_back(finding, restraint);
    }
  };
  const auto add_pending = [&](v1::Finding pending) {
    for (const std::string& code : pending.evidence()) {
      pending.set_code(code);
      add(pending);
    }
  };
  for (const v1::Finding& finding : situation.standing) {
    if (finding.verdict() != v1::UNHEALTHY || finding.imported()) continue;
    if (finding.check() != kHoldCheck) {
      add(finding);
    } else if (situation.owner == DrainOwner::kFleet) {
      finding.evidence().empty() ? add(finding) : add_pending(finding);  // Of the node's hold.
    }
  }
  for (const v1::Finding& pending : HoldFindings(hold, situation.standing)) add_pending(pending);
  // A fault in the hardware is the likelier cause of the others.
  absl::c_stable_partition(faults.draining, [](const v1::Finding& finding) {
    return !ProofChecks(finding.code(), finding.device()).empty();
  });
  return faults;
}

// Those that something restrains stay as they are.
void AdoptUnproven(const DrainSituation& situation, v1::Hold* hold) {
  for (v1::Validation& fault : std::exchange(*hold->mutable_unproven(), {})) {
    v1::Finding finding;
    finding.set_code(fault.code());
    finding.set_device(fault.device());
    finding.set_device_key(fault.device_key());
    if (RestraintOn(finding, situation) == Status::NO_RESTRAINT) {
      RequireValidation(fault, hold);
    } else {
      *hold->add_unproven() = std::move(fault);
    }
  }
}

void AdoptReason(absl::string_view reason, v1::Hold* hold) {
  const ReasonContents contents = hold->cleared() ? ReasonContents() : ReadReason(reason);
  for (const v1::Validation& fault : contents.faults) RequireValidation(fault, hold);
  if (contents.waits_for_operator) hold->set_waits_for_operator(true);
  hold->set_held(true);
  hold->clear_unlabelled();
}

void CountDrain(const DrainSituation& situation, v1::Hold* hold) {
  auto& times = *hold->mutable_drains_unix_us();
  const auto old = [&](int64_t us) { return absl::FromUnixMicros(us) + kWeek < situation.now; };
  times.erase(std::remove_if(times.begin(), times.end(), old), times.end());
  times.Add(absl::ToUnixMicros(situation.now));
  const uint32_t most = situation.config.max_per_week();
  if (most > 0 && static_cast<uint32_t>(times.size()) >= most) hold->set_waits_for_operator(true);
}

// Validations stay: putting a node back by hand proves nothing.
void EndHold(v1::Hold* hold) {
  hold->clear_held();
  hold->clear_waits_for_operator();
  hold->clear_unlabelled();
}

std::string Blocker(const v1::Finding& finding) {
  const std::string device = finding.device().empty() ? "" : " " + finding.device();
  return finding.check() == kHoldCheck ? absl::StrCat("validation-pending", device)
                                       : absl::StrCat(finding.code(), device);
}

void AddBlocker(const std::string& blocker, Status* status) {
  if (status->blockers().size() < static_cast<int>(kMostBlockers) &&
      !std::ranges::contains(status->blockers(), blocker)) {
    status->add_blockers(blocker);
  }
}

class Decision {
 public:
  Decision(const DrainSituation& situation, v1::Hold* hold)
      : situation_(situation), view_(situation.scheduler), hold_(*hold) {}

  DrainPlan Make() && {
    Reconcile();
    const Faults faults = SortFaults(situation_, hold_);
    if (!faults.draining.empty()) {
      Drain(faults);
    } else if (view_ ? !IsOurs() : situation_.given_a_job) {
      EndHold(&hold_);  // If it was held, someone has put it back or has taken it over.
      StayInService(faults);
    } else if (hold_.held()) {
      Return(faults);
    } else {
      StayInService(faults);
    }
    return std::move(plan_);
  }

 private:
  bool IsLabelled() const {
    return view_ && view_->drained() && IsOwnReason(situation_.owner, view_->reason());
  }

  bool IsOurs() const {
    if (IsLabelled()) return true;
    if (!view_ || !view_->drained() || !hold_.unlabelled()) return false;
    const absl::string_view reason = WithoutRebootMark(view_->reason());
    return reason == "Prolog error" || reason == "Epilog error" ||
           (!reason.empty() && reason == hold_.earlier_reason());
  }

  // A new reason would replace anyone else's, a reboot's, or why Slurm has the node down.
  bool MayWrite() const {
    return view_ && !view_->rebooting() && !view_->down() &&
           (IsOurs() || (!view_->drained() && !view_->powered_down()));
  }

  // An administrator's DOWN comes with a reason, so one under ours is Slurm's own doing.
  bool MayReturn() const { return MayWrite() || (IsLabelled() && view_->answers_again()); }

  void Reconcile() {
    AdoptUnproven(situation_, &hold_);
    // The hold does not know of writing this reason, so the state may have been lost since.
    if (IsLabelled() && (!hold_.held() || hold_.unlabelled())) AdoptReason(view_->reason(), &hold_);
    if (IsOut(view_) && !IsOurs()) hold_.clear_unlabelled();
    if (!hold_.unlabelled()) hold_.clear_earlier_reason();
    if (view_) hold_.clear_cleared();
  }

  void StayInService(const Faults& faults) {
    // It binds the collector, whose own drain may outlast the fault.
    if (situation_.switched_off) plan_.status.set_restraint(Status::SWITCHED_OFF);
    if (faults.restrained.empty()) return;
    // The collector knows of the mutes, and must hear of the node's own restraints.
    const auto unmuted = absl::c_find_if(faults.restrained,
                                         [](auto& fault) { return fault.second != Status::MUTED; });
    const auto& [finding, restraint] =
        unmuted == faults.restrained.end() ? faults.restrained.front() : *unmuted;
    plan_.status.set_state(Status::WOULD_DRAIN);
    plan_.status.set_restraint(restraint);
    plan_.status.set_reason(WriteReason(situation_.owner, finding, {}));
  }

  void Drain(const Faults& faults) {
    plan_.unfit = true;
    plan_.faults = faults.draining;
    hold_.clear_cleared();
    // With no view and no exit status nothing is drained, and an earlier drain may yet be found.
    if (!hold_.held() && (view_ || situation_.exit_drains)) {
      hold_.set_held(true);
      if (!IsOut(view_)) CountDrain(situation_, &hold_);
    }
    for (const v1::Finding& finding : faults.draining) {
      AddBlocker(Blocker(finding), &plan_.status);
      if (finding.check() != kHoldCheck) RequireValidation(ValidationOf(finding), &hold_);
    }
    AddOtherBlockers();
    plan_.status.set_state(Status::DRAINED);
    plan_.status.set_reason(WriteReason(situation_.owner, faults.draining.front(), hold_));
    if (MayWrite() && (!IsOurs() || view_->reason() != plan_.status.reason())) {
      plan_.write = DrainPlan::Write::kDrain;
    }
    // Until the write is known to have succeeded, for the hook may be killed before then.
    if (situation_.exit_drains && !IsOut(view_)) {
      hold_.set_unlabelled(true);
      if (view_) hold_.set_earlier_reason(std::string(WithoutRebootMark(view_->reason())));
    }
  }

  void AddOtherBlockers() {
    if (hold_.waits_for_operator()) {
      AddBlocker(DrainCode("drained-repeatedly").name, &plan_.status);
    }
    if (IsOut(view_) && !IsOurs()) AddBlocker("Slurm's reason is another's", &plan_.status);
  }

  void AddReturnBlockers(const Faults& faults) {
    for (const auto& [finding, restraint] : faults.restrained) {
      if (restraint != Status::MUTED) AddBlocker(Blocker(finding), &plan_.status);
    }
    // A mute stops a drain, but is no proof of a repair.
    for (const v1::Finding& pending : HoldFindings(hold_, {})) {
      if (!pending.evidence().empty()) AddBlocker(Blocker(pending), &plan_.status);
    }
    // A fault that must last to be unhealthy starts again as degraded after a reboot.
    for (const v1::Finding& finding : situation_.standing) {
      if ((finding.verdict() == v1::UNKNOWN || finding.escalates()) && !finding.imported() &&
          !IsMuted(finding, situation_)) {
        AddBlocker(Blocker(finding), &plan_.status);
      }
    }
    AddOtherBlockers();
    if (situation_.switched_off) AddBlocker("draining is switched off", &plan_.status);
  }

  void Return(const Faults& faults) {
    AddReturnBlockers(faults);
    if (plan_.status.blockers().empty()) {
      if (situation_.may_resume && MayReturn()) {
        plan_.write = DrainPlan::Write::kResume;
        plan_.from_down = view_->down();
        return StayInService(faults);
      }
      plan_.awaits_check = MayReturn();
      AddBlocker(!view_               ? "Slurm has yet to be asked"
                 : view_->rebooting() ? "a reboot is pending"
                 : !MayReturn()       ? "Slurm has the node down"
                                      : "the next full check",
                 &plan_.status);
    }
    plan_.status.set_state(Status::DRAINED);
    if (view_) plan_.status.set_reason(view_->reason());
  }

  const DrainSituation& situation_;
  const std::optional<v1::SchedulerView>& view_;
  v1::Hold& hold_;
  DrainPlan plan_;
};

}  // namespace

bool OverridesBrake(absl::string_view code) {
  return std::ranges::contains(kOverridingCodes, code);
}

Status::Restraint RestraintOn(const v1::Finding& finding, const DrainSituation& situation) {
  if (IsMuted(finding, situation)) return Status::MUTED;
  if (situation.switched_off) return Status::SWITCHED_OFF;
  if (IsObserved(finding, situation)) return Status::OBSERVED;
  const bool braked =
      absl::FromUnixMicros(situation.restraints.brake_until_unix_us()) > situation.now;
  return braked && !OverridesBrake(finding.code()) ? Status::BRAKED : Status::NO_RESTRAINT;
}

bool NeedsScheduler(const DrainSituation& situation, v1::Hold hold) {
  AdoptUnproven(situation, &hold);
  return !SortFaults(situation, hold).draining.empty() || (hold.held() && !situation.given_a_job);
}

DrainPlan Decide(const DrainSituation& situation, v1::Hold* hold) {
  return Decision(situation, hold).Make();
}

Status Settle(const DrainSituation& situation, const DrainPlan& plan, bool done, v1::Hold* hold) {
  Status status = plan.status;
  if (plan.write == DrainPlan::Write::kResume) {
    if (done) {
      EndHold(hold);
    } else {
      status.Clear();
      status.set_state(Status::DRAINED);
      status.add_blockers("Slurm did not take the resume");
    }
  } else if (plan.write == DrainPlan::Write::kDrain && done) {
    hold->clear_unlabelled();
  } else if (plan.unfit && !situation.exit_drains && !IsOut(situation.scheduler)) {
    AddBlocker("Slurm may not know of the drain yet", &status);
  }
  return status;
}

}  // namespace vitals
