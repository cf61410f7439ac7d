#include "collector/analysis/follower.h"

#include <algorithm>
#include <ranges>

#include "common/program.h"
#include "common/status.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr char kIndexStateName[] = "analysis.1";  // With the version of what it holds.

// Saving holds up ingest, so it takes at most this share of the time. A new fault is saved as soon
// as that allows, since retention may take its report. The rest only shortens the next start.
constexpr int kTimePerSaveTime = 200;
constexpr absl::Duration kSoonestIndexSave = absl::Seconds(1);
constexpr absl::Duration kRoutineIndexSave = absl::Minutes(2);
constexpr absl::Duration kLatestIndexSave = absl::Minutes(10);

v1::Report ReadReportAt(const LogReader& log, int64_t position) {
  v1::Report report;
  if (position == 0) return report;
  log.Read({.after = position - 1, .through = position},
           [&](const LogEntry& entry, const auto& decoder) {
             if (decoder) report = UnpackEntry(entry, *decoder).value_or(v1::Report());
             return absl::OkStatus();
           })
      .IgnoreError();
  return report;
}

}  // namespace

IndexFollower::IndexFollower(const Core& core)
    : core_(core), index_(std::bind_front(ReadReportAt, core.log)), saved_at_(BootClock()) {}

absl::Status IndexFollower::RestoreLocked() {
  ASSIGN_OR_RETURN(const std::string bytes, core_.store.ReadState(kIndexStateName));
  if (v1::AnalysisIndex saved; saved.ParseFromString(bytes)) {
    index_.Restore(std::move(saved));
  } else {
    Log("the saved history of faults and jobs is damaged; making it again from the log");
  }
  saved_position_ = index_.position();
  restored_ = true;
  return absl::OkStatus();
}

void IndexFollower::AddEventsBeforeLocked(int64_t position) {
  for (; !events_.empty() && events_.front().position() < position; events_.pop_front()) {
    index_.AddEvent(events_.front());
  }
}

absl::Status IndexFollower::FollowPageLocked(int64_t end) {
  if (events_through_ <= index_.position()) {
    ASSIGN_OR_RETURN(std::vector<v1::Event> page,
                     core_.store.ReadEvents({.after = index_.position(), .through = end}));
    events_through_ = page.empty() ? end : page.back().position();
    events_.assign_range(page | std::views::as_rvalue);
  }
  LogRange range = {.after = index_.position(), .through = events_through_};
  const auto add = [&](const LogEntry& entry, const std::shared_ptr<const Decoder>& decoder) {
    AddEventsBeforeLocked(entry.position + (entry.action ? 1 : 0));
    if (entry.action) return absl::OkStatus();
    const bool changed = !events_.empty() && events_.front().position() == entry.position;
    index_.AddReport(entry, *layouts_.Of(decoder->dictionary),
                     changed ? &events_.front() : nullptr);
    if (changed) events_.pop_front();
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const bool more, core_.log.ReadPage(&range, add));
  const int64_t through = more ? range.after : events_through_;
  AddEventsBeforeLocked(through + 1);
  index_.PassThrough(through);
  return absl::OkStatus();
}

absl::Status IndexFollower::Read(StillWanted wanted,
                                 absl::FunctionRef<void(const AnalysisIndex&)> read) {
  const int64_t end = core_.events_saved_through();
  while (true) {
    RETURN_IF_ERROR(wanted());
    const std::lock_guard lock(mu_);
    if (!restored_) RETURN_IF_ERROR(RestoreLocked());
    if (index_.position() >= end) {
      read(index_);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(FollowPageLocked(end));
  }
}

void IndexFollower::Step(const std::stop_token& stop) {
  absl::Duration interval;
  absl::Status status =
      Read([&] { return stop.stop_requested() ? absl::CancelledError() : absl::OkStatus(); },
           [&](const AnalysisIndex& index) {
             interval = index.changes() == saved_changes_ ? kRoutineIndexSave : kSoonestIndexSave;
           });
  if (absl::IsCancelled(status)) return;
  interval = std::clamp(save_took_ * kTimePerSaveTime, interval, kLatestIndexSave);
  if (status.ok() && BootClock() - saved_at_ < interval) return;
  if (status.ok()) status = Save();
  if (!status.ok() && status != last_outcome_) {
    Log("cannot keep the history of faults and jobs, for now: ", status.message());
  }
  last_outcome_ = status;
}

absl::Status IndexFollower::Save() {
  std::unique_lock lock(mu_);
  saved_at_ = BootClock();
  const int64_t position = index_.position();
  const int64_t changes = index_.changes();
  if (position == saved_position_) return absl::OkStatus();
  const std::string bytes = index_.Serialize();
  lock.unlock();
  RETURN_IF_ERROR(core_.store.SaveState(kIndexStateName, bytes));
  save_took_ = BootClock() - saved_at_;
  lock.lock();
  saved_position_ = position;
  saved_changes_ = changes;
  return absl::OkStatus();
}

}  // namespace vitals
