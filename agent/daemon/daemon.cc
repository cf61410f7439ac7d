#include "agent/daemon/daemon.h"

#include <absl/algorithm/container.h>
#include <absl/random/random.h>
#include <malloc.h>

#include <optional>

#include "agent/daemon/duties.h"
#include "agent/daemon/phases.h"
#include "agent/daemon/systemd.h"
#include "agent/run/round.h"
#include "agent/run/signals.h"
#include "agent/state/daemon_presence.h"
#include "agent/state/jobs.h"
#include "agent/uplink/delivery.h"
#include "agent/uplink/uplink.h"
#include "checks/kernel_log/watcher.h"
#include "checks/utilization/sampler.h"
#include "common/program.h"
#include "common/status.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr absl::Duration kNever = absl::InfiniteDuration();
// How long an outcome waits for the slower checks of its round, so that they make one report.
constexpr absl::Duration kGatherTime = absl::Seconds(1);
// A kernel-log line is reported at once, but a storm only this often once the burst is spent.
constexpr absl::Duration kLogReportCost = absl::Seconds(1);
constexpr int kLogReportBurst = 20;
// A flood of log lines that do not matter, or of requests from users, is read in gulps.
constexpr absl::Duration kFloodRest = absl::Milliseconds(5);

// A configuration that has just changed may be half written.
constexpr absl::Duration kConfigSettleTime = absl::Seconds(1);

constexpr absl::Duration kLongestLogRead = absl::Seconds(5);

// A prolog may rely on it, until the kernel logs something.
void NoteGpuReading(const v1::Report& report, v1::AgentState* state) {
  for (const v1::CheckRun& run : report.checks()) {
    if (run.name() != "gpu") continue;
    state->set_daemon_gpu_uptime_seconds(absl::ToDoubleSeconds(BootClock()));
    if (run.state() != v1::CheckRun::RAN) state->clear_daemon_gpu_uptime_seconds();
  }
}

// All times are on the boot clock.
class Daemon {
 public:
  Daemon(Setup setup, DaemonPresence presence)
      : ledger_(setup.config.state_dir()),
        presence_(std::move(presence)),
        phases_(setup.config.state_dir()),
        config_changed_(ConfigChangeTime(setup.flags)) {
    Adopt(std::move(setup));
    const v1::AgentState state = ledger_.State();
    if (!state.has_history() ||
        state.boot_id() != BlankReport(*surroundings_, v1::Report::DAEMON).boot_id()) {
      unheard_ = tasks_;
    }
  }

  void Run() {
    NotifySystemd("READY=1");
    for (;;) {
      DoWhatIsDue();
      const bool resting = BootClock() < rests_until_;
      pollfd fds[] = {{signals_.fd()},
                      {resting ? -1 : watcher_->fd()},
                      {resting ? -1 : phases_.fd()},
                      {presence_.fd()},
                      {round_.fd()},
                      {duties_.fd()}};
      PollUntil(absl::MakeSpan(fds),
                std::min({next_round_, next_sample_, next_watchdog_, report_by_, log_report_at_,
                          round_.NextWake(), reload_at_, resting ? rests_until_ : kNever}));
      if (fds[1].revents != 0 || fds[2].revents != 0) rests_until_ = BootClock() + kFloodRest;
      if (fds[1].revents != 0) ReadKernelLog();
      if (fds[2].revents != 0) {
        for (v1::Report& report : phases_.Serve(*surroundings_)) Record(std::move(report));
      }
      if (fds[3].revents != 0) {
        presence_.Clear();
        duties_.NoteVisit();
        if (uplink_) uplink_->Wake();
      }
      if (fds[0].revents == 0) continue;
      if (signals_.Take() != SIGHUP) break;
      Reload();
    }
    NotifySystemd("STOPPING=1");
    round_.Step();
    if (round_.has_outcomes()) ReportOutcomes();
    Log("stopping");
  }

 private:
  const v1::Config& config() const { return surroundings_->setup.config; }

  void Adopt(Setup setup) {
    const auto before = surroundings_;
    auto machine = before ? before->machine : OpenMachine(setup);
    surroundings_ = std::make_shared<Surroundings>(
        Surroundings{std::move(setup), std::move(machine), /*unattended=*/true});
    tasks_ = PlanTasks(config(), {}, /*deep=*/false).value();
    watcher_.emplace(config().kernel_log().path());
    if (!sampler_) sampler_.emplace(*surroundings_->machine);
    const auto connection = [](const v1::Config& c) {
      return std::tuple(c.collector(), c.credentials(), c.node());
    };
    if (!before || connection(before->setup.config) != connection(config())) {
      uplink_.reset();
      presence_.SetDelivers(surroundings_->setup.has_collector());
      if (surroundings_->setup.has_collector()) {
        uplink_.emplace(ledger_, config(), [this](const auto& news) { duties_.Hear(news); });
      }
    }
    next_round_ = BootClock();
    // Samples are of use only to a collector.
    next_sample_ = uplink_ && config().daemon().sample_interval_ms() > 0 ? BootClock() : kNever;
  }

  // The hooks read the file each time, and under an older one the daemon would undo their drains.
  void FollowConfig(absl::Duration now) {
    const std::optional<absl::Time> changed = ConfigChangeTime(surroundings_->setup.flags);
    if (changed && changed != config_changed_) {
      config_changed_ = changed;
      reload_at_ = now + kConfigSettleTime;
    }
    if (now >= reload_at_) Reload();
  }

  void Reload() {
    reload_at_ = kNever;
    config_changed_ = ConfigChangeTime(surroundings_->setup.flags);
    absl::StatusOr<Setup> setup = LoadSetup(surroundings_->setup.flags);
    absl::Status status = setup.status();
    if (status.ok() && setup->has_collector()) status = CheckConnectionSettings(setup->config);
    if (status.ok() && setup->config.state_dir() != config().state_dir()) {
      status = absl::FailedPreconditionError("a new state_dir needs a restart");
    }
    if (!status.ok()) return Log("keeping the old configuration: ", status.message());
    Adopt(*std::move(setup));
    Log("reloaded the configuration");
  }

  void ReadKernelLog() {
    const absl::Duration now = BootClock();
    if (!watcher_->Drain() || log_report_at_ != kNever) return;
    if (absl::c_none_of(tasks_, [](const Task& task) { return task.keeps_cursor; })) return;
    log_debt_until_ = std::max(log_debt_until_, now) + kLogReportCost;
    log_report_at_ = log_debt_until_ - kLogReportBurst * kLogReportCost;
  }

  void DoWhatIsDue() {
    const absl::Duration now = BootClock();
    FollowConfig(now);
    if (now >= next_watchdog_) {
      NotifySystemd("WATCHDOG=1");
      next_watchdog_ = now + WatchdogInterval();
    }
    if (now >= log_report_at_) Record(BlankReport(*surroundings_, v1::Report::DAEMON));
    if (BootClock() >= next_round_) StartRound(now);
    round_.Step();
    if (round_.has_outcomes()) report_by_ = std::min(report_by_, now + kGatherTime);
    if (report_by_ != kNever && (now >= report_by_ || !round_.busy())) ReportOutcomes();
    if (now >= next_sample_) Sample(now);

    Duties::Wishes wishes = duties_.Step(surroundings_);
    if (wishes.round) next_round_ = now;
    if (!uplink_) return;
    if (wishes.spooled) uplink_->Wake();
    for (v1::SweepAnswer& answer : wishes.answers) uplink_->Answer(std::move(answer));
  }

  void StartRound(absl::Duration now) {
    const v1::Report blank = BlankReport(*surroundings_, v1::Report::DAEMON);
    clears_before_round_ = ledger_.State().clear_count();
    round_.Start(surroundings_, tasks_, Remembered(ledger_, blank), kNever);
    next_round_ = now + absl::Milliseconds(config().daemon().interval_ms()) *
                            absl::Uniform(random_, 0.9, 1.1);
    // Every round gives a report, even if all its checks hang.
    report_by_ = std::min(report_by_, now + kGatherTime);
  }

  void ReportOutcomes() {
    report_by_ = kNever;
    v1::Report report = BlankReport(*surroundings_, v1::Report::DAEMON);
    std::vector<ProbeOutcome> outcomes = round_.TakeOutcomes();
    // A node is not healthy on the word of its quicker checks alone.
    for (const Task& task : std::exchange(unheard_, {})) {
      const auto same = [&](const ProbeOutcome& outcome) { return outcome.task.name == task.name; };
      if (!round_.Awaits(task.name) || absl::c_any_of(outcomes, same)) continue;
      outcomes.push_back(Unrun(task, v1::CheckRun::TIMEOUT, "no answer yet since the boot"));
    }
    Assemble(tasks_, std::move(outcomes), &report);
    if (report.has_gpu_query()) AddGpuUtilization(&report);
    Record(std::move(report), /*whole_round=*/!round_.busy());
  }

  void Sample(absl::Duration now) {
    next_sample_ = now + absl::Milliseconds(config().daemon().sample_interval_ms());
    for (v1::Report& ended : phases_.EndAbandoned(*surroundings_)) Record(std::move(ended));
    v1::Report report = BlankReport(*surroundings_, v1::Report::SAMPLE);
    sampler_->Sample(now, &report);
    if (!report.measurements().empty()) Record(std::move(report));
  }

  void Record(v1::Report report, bool whole_round = false) {
    Ledger::Entry entry = {.config = config(),
                           .spool = uplink_.has_value(),
                           .jobs = RunningJobs(surroundings_->setup)};
    std::erase_if(entry.jobs, [](const v1::Job& job) { return job.failed(); });
    if (entry.jobs.size() == 1 && report.origin() != v1::Report::NOTICE) {
      report.set_job(entry.jobs.front().id());
    }
    const bool checked = report.origin() == v1::Report::DAEMON;
    if (checked) {
      report.set_interval_seconds((config().daemon().interval_ms() + 999) / 1000);
      entry.complete = [this, whole_round](v1::AgentState* state, v1::Report* records) {
        records->set_partial(!whole_round || state->clear_count() != clears_before_round_ ||
                             reload_at_ != kNever);
        NoteGpuReading(*records, state);
        CursorChecks(surroundings_, tasks_, BootClock() + kLongestLogRead)(state, records);
      };
      log_report_at_ = kNever;
    }
    ledger_.Record(entry, &report);
    if (uplink_) uplink_->Wake();
    if (!checked) return;
    duties_.NoteReport(report, whole_round);
    LogChanges(report);
  }

  void LogChanges(const v1::Report& report) {
    for (const v1::Finding& finding : report.findings()) {
      const auto same = [&](const v1::Finding& logged) {
        return SameFinding(logged, finding) && logged.verdict() == finding.verdict();
      };
      if (finding.verdict() == v1::HEALTHY || absl::c_any_of(logged_.findings(), same)) continue;
      Log(VerdictName(finding.verdict()), " ", finding.code(), finding.device().empty() ? "" : " ",
          finding.device(), ": ", finding.message());
    }
    if (report.verdict() != logged_.verdict()) {
      Log(report.node(), " is ", VerdictName(report.verdict()));
      NotifySystemd("STATUS=" + VerdictName(report.verdict()));
    }
    logged_.set_verdict(report.verdict());
    *logged_.mutable_findings() = report.findings();
  }

  Signals signals_;  // First, so that every thread inherits its mask.
  Ledger ledger_;
  DaemonPresence presence_;
  PhaseSocket phases_;
  std::optional<absl::Time> config_changed_;
  std::shared_ptr<const Surroundings> surroundings_;
  std::vector<Task> tasks_;
  std::vector<Task> unheard_;  // Until the first report of a boot, all of them.
  std::optional<KernelLogWatcher> watcher_;
  std::optional<UtilizationSampler> sampler_;
  Duties duties_{ledger_};
  std::optional<Uplink> uplink_;
  Round round_;
  absl::InsecureBitGen random_;
  v1::Report logged_;
  uint64_t clears_before_round_ = 0;

  absl::Duration next_round_;
  absl::Duration next_sample_;
  absl::Duration next_watchdog_ = WatchdogInterval() == kNever ? kNever : absl::ZeroDuration();
  absl::Duration report_by_ = kNever;
  absl::Duration reload_at_ = kNever;
  absl::Duration log_report_at_ = kNever;
  absl::Duration log_debt_until_;
  absl::Duration rests_until_;
};

}  // namespace

absl::Status RunDaemon(Setup setup) {
  LogWithTimes();
  // Each short-lived probe thread would otherwise leave an arena of its own behind.
  mallopt(M_ARENA_MAX, 1);
  ASSIGN_OR_RETURN(DaemonPresence presence, DaemonPresence::Claim(setup));
  Log("checking ", setup.config.node(), " every ",
      DurationText(absl::Milliseconds(setup.config.daemon().interval_ms())));
  Daemon(std::move(setup), std::move(presence)).Run();
  return absl::OkStatus();
}

}  // namespace vitals
