#include "collector/ingest/recorder.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <chrono>
#include <future>
#include <utility>

#include "common/program.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr size_t kMaxQueuedBytes = size_t{64} << 20;
constexpr size_t kSmallJobBytes = size_t{256} << 10;
// A commit costs as much as dozens of reports, so those that nobody waits for share one.
constexpr auto kRoutineCommitInterval = std::chrono::milliseconds(50);
constexpr auto kLookInterval = std::chrono::milliseconds(500);
constexpr absl::Duration kLeaseRenewal = absl::Minutes(10);  // Well within kBrakeLease.

// Agents keep their reports after Unavailable, and try again.
absl::Status CannotStore(const absl::Status& cause) {
  return absl::UnavailableError(absl::StrCat("it cannot use its store: ", cause.message()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Recorder>> Recorder::Start(Store& store, Fleet& fleet,
                                                          SilencePolicy silence,
                                                          RetentionPolicy retention,
                                                          v1::BrakeConfig brake,
                                                          Listener listener) {
  std::unique_ptr<Recorder> recorder(
      new Recorder(store, fleet, std::move(brake), std::move(listener)));
  RETURN_IF_ERROR(recorder->ledger_.Restore());
  recorder->thread_ = std::thread(&Recorder::Run, recorder.get(),
                                  SilenceWatch(std::move(silence), fleet, absl::Now()),
                                  Retention(retention, store, fleet, recorder->ledger_));
  return recorder;
}

Recorder::~Recorder() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mu_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
  if (const absl::Status saved = ledger_.SaveSnapshot(); !saved.ok()) {
    Log("the next start will take longer: ", saved.message());
  }
}

void Recorder::Deliver(v1::Upstream message, Sender* sender, Done done) {
  Batch batch;
  absl::StatusOr<v1::Ack> ack = Admit(&message, sender, ledger_.dictionaries(), &batch);
  if (!ack.ok()) {
    ++counters_.turned_away;
    Log("ended the stream of ", sender->name, ": ", ack.status().message());
    return done(absl::IsDataLoss(ack.status()) ? CannotStore(ack.status()) : ack.status());
  }
  if (!ack->refusals().empty()) {
    counters_.refused += ack->refusals_size();
    Log("refused ", Counted(ack->refusals_size(), "report"), " from ", sender->name, ": ",
        ack->refusals(0).reason());
  }
  if (sender->amid_message) {
    done = [this, message = std::move(message), sender,
            done = std::move(done)](absl::StatusOr<v1::Ack> first) mutable {
      if (!first.ok()) return done(std::move(first));
      Deliver(std::move(message), sender,
              [first = std::move(first), done = std::move(done)](const auto& rest) mutable {
                if (!rest.ok()) return done(rest.status());
                first->MergeFrom(*rest);
                done(std::move(first));
              });
    };
  }
  const bool urgent = !sender->daemon || batch.bytes > kSmallJobBytes ||
                      absl::c_any_of(batch.entries, [](const LogEntry& entry) {
                        return entry.retention != v1::Report::ROUTINE;
                      });
  Enqueue({std::move(batch), *std::move(ack), /*from_node=*/true, urgent, std::move(done)});
}

absl::Status Recorder::Record(std::vector<v1::Action> actions) {
  const auto outcome = std::make_shared<std::promise<absl::Status>>();
  auto future = outcome->get_future();
  Job job = {.done = [outcome](const auto& ack) { outcome->set_value(ack.status()); }};
  for (v1::Action& action : actions) job.batch.AddAction(std::move(action));
  Enqueue(std::move(job));
  return future.get();
}

void Recorder::Enqueue(Job job) {
  std::unique_lock lock(mu_);
  // A stream has one job at a time, so small ones are bounded, and no flood can crowd them out.
  if (job.batch.bytes > kSmallJobBytes && queued_bytes_ > kMaxQueuedBytes) {
    lock.unlock();
    ++counters_.turned_away;
    job.done(absl::UnavailableError("it has more reports waiting than it can hold"));
    return;
  }
  const bool news = queue_.empty() || job.urgent;
  queued_bytes_ += job.batch.bytes;
  urgent_ |= job.urgent;
  queue_.push_back(std::move(job));
  lock.unlock();
  if (news) wake_.notify_one();
}

void Recorder::Run(SilenceWatch watch, Retention retention) {
  using Clock = std::chrono::steady_clock;
  auto next_look = Clock::now() + kLookInterval;
  auto next_commit = Clock::now();
  for (bool stopping = false; !stopping;) {
    std::unique_lock lock(mu_);
    const auto pressed = [&] { return stopping_ || urgent_ || retention.busy(); };
    wake_.wait_until(lock, next_look, [&] { return pressed() || !queue_.empty(); });
    if (!queue_.empty()) {
      wake_.wait_until(lock, next_commit, pressed);
      next_commit = Clock::now() + kRoutineCommitInterval;
    }
    std::vector<Job> jobs = std::exchange(queue_, {});
    queued_bytes_ = 0;
    urgent_ = false;
    stopping = stopping_ && jobs.empty();  // One may lead to the next part of its message.
    lock.unlock();

    absl::Status status = CommitJobs(std::move(jobs));
    const absl::Time now = absl::Now();
    if (Clock::now() >= next_look) {
      next_look = Clock::now() + kLookInterval;
      Batch batch = {.arrival_unix_us = absl::ToUnixMicros(now)};
      for (v1::Action& action : watch.Overdue(now)) batch.AddAction(std::move(action));
      if (status.ok()) status = CommitBatch(&batch);
      if (status.ok()) status = MindBrake();
      TellListener();
    }
    if (!status.ok()) watch.WasDeaf(now, now);
    counters_.expired += retention.Step(now);
  }
}

absl::Status Recorder::CommitJobs(std::vector<Job> jobs) {
  Batch batch = {.arrival_unix_us = absl::ToUnixMicros(absl::Now())};
  size_t entries = 0;
  for (const Job& job : jobs) entries += job.batch.entries.size();
  batch.entries.reserve(entries);
  batch.decoded.reserve(entries);
  for (Job& job : jobs) batch.Absorb(std::move(job.batch));
  absl::Status status = CommitBatch(&batch);
  // Before any answer, so that the node which trips the brake is told of it.
  const bool weighs =
      !absl::c_all_of(jobs, std::mem_fn(&Job::from_node)) || ledger_.changes().events;
  const absl::Status weighed = status.ok() && weighs ? MindBrake() : status;
  TellListener();
  for (Job& job : jobs) {
    weighed.ok() ? job.done(std::move(job.ack)) : job.done(CannotStore(weighed));
  }
  return status;
}

absl::Status Recorder::MindBrake() {
  const absl::Time now = absl::Now();
  std::optional<v1::Action> action = brake_.Look(now);
  if (!action) return absl::OkStatus();
  const std::string news = absl::StrCat(
      "the brake is ",
      action->kind() == v1::Action::BRAKE_TRIPPED ? "on: " : "off: ", action->message());
  Batch batch = {.arrival_unix_us = absl::ToUnixMicros(now)};
  batch.AddAction(*std::move(action));
  RETURN_IF_ERROR(CommitBatch(&batch));
  Log(news);
  return absl::OkStatus();
}

void Recorder::TellListener() {
  FleetChanges changes = ledger_.TakeChanges();
  const absl::Time now = absl::Now();
  changes.all_orders |=
      absl::AbsDuration(now - all_orders_sent_) > kLeaseRenewal && fleet_.controls()->braked();
  if (changes.all_orders) all_orders_sent_ = now;
  if (listener_ && (changes.all_orders || !changes.orders.empty())) listener_(changes);
}

absl::Status Recorder::CommitBatch(Batch* batch) {
  if (batch->entries.empty() && batch->dictionaries.empty()) return absl::OkStatus();
  absl::Status status = ledger_.Commit(batch);
  if (status != last_commit_) {
    Log(status.ok() ? "storing reports again" : "cannot store reports, so agents keep them: ",
        status.message());
    last_commit_ = status;
    counters_.storing = status.ok();
  }
  ++(status.ok() ? counters_.commits : counters_.failed_commits);
  for (const LogEntry& entry : batch->entries) {
    if (status.ok() && !entry.action) ++(entry.position ? counters_.stored : counters_.repeated);
  }
  return status;
}

}  // namespace vitals
