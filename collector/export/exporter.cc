#include "collector/export/exporter.h"

#include <absl/time/clock.h>

#include <algorithm>

#include "common/program.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals::telemetry {
namespace {

constexpr uint32_t kCursorVersion = 1;
constexpr int kEntriesPerBatch = 100000;  // For a sink that passes over most of them.
constexpr absl::Duration kIdlePause = absl::Milliseconds(200);
constexpr absl::Duration kBatchPause = absl::Seconds(1);  // Each batch costs the store a sync.
constexpr absl::Duration kLongestBackoff = absl::Seconds(10);
constexpr absl::Duration kIdleSaveInterval = absl::Seconds(10);
constexpr absl::Duration kComplaintInterval = absl::Minutes(5);

constexpr Family kExportUp = {"export_up", "0 while the exporter's last attempt has failed."};
constexpr Family kExportLag = {"export_lag_seconds",
                               "The age of the oldest entry that the exporter has yet to send."};
constexpr Family kExportBacklog = {"export_backlog_entries",
                                   "Entries of the log that the exporter has yet to send."};
constexpr Family kExportFailures = {"export_failures_total",
                                    "Attempts that failed and will be made again."};
constexpr Family kExportSent = {"export_sent_total", "Samples, rows, lines or messages delivered."};
constexpr Family kExportDropped = {
    "export_dropped_total",
    "Entries that expired before they were sent, and samples that the receiver cannot take."};

std::string CursorName(const std::string& exporter) { return "export/" + exporter; }

// The position after which the entries arrived at `time` or later.
absl::StatusOr<int64_t> PositionAt(Store& store, absl::Time time, int64_t end) {
  int64_t low = 0;
  for (int64_t high = end; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    ASSIGN_OR_RETURN(const auto page, store.ReadLog({.after = middle, .through = high}));
    if (!page.empty() && page.front().arrival_unix_us < absl::ToUnixMicros(time)) {
      low = page.front().position;
    } else {
      high = middle;
    }
  }
  return low;
}

// True at most once in each kComplaintInterval.
bool MayComplain(absl::Duration* last) {
  if (BootClock() - *last < kComplaintInterval) return false;
  *last = BootClock();
  return true;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Exporter>> Exporter::Open(std::string name, absl::Duration backfill,
                                                         std::unique_ptr<Sink> sink, Core core) {
  ASSIGN_OR_RETURN(const std::string saved, core.store.ReadState(CursorName(name)));
  v1::ExportCursor cursor;
  if (saved.empty()) {
    const int64_t end = core.fleet.latest().position;
    cursor.set_version(kCursorVersion);
    cursor.set_created_position(end);
    cursor.set_position(end);
    if (backfill > absl::ZeroDuration()) {
      ASSIGN_OR_RETURN(const int64_t start, PositionAt(core.store, absl::Now() - backfill, end));
      cursor.set_position(start);
    }
  } else if (!cursor.ParseFromString(saved) || cursor.version() != kCursorVersion) {
    return absl::FailedPreconditionError(
        "its saved cursor is damaged or of a newer version; upgrade, or give it another name");
  }
  std::unique_ptr<Exporter> exporter(
      new Exporter(std::move(name), std::move(sink), std::move(core), std::move(cursor)));
  exporter->saved_ = saved;
  exporter->Save();
  return exporter;
}

Exporter::Exporter(std::string name, std::unique_ptr<Sink> sink, Core core, v1::ExportCursor cursor)
    : name_(std::move(name)),
      sink_(std::move(sink)),
      core_(std::move(core)),
      first_end_(core_.fleet.latest().position),
      gathered_(cursor.position()),
      progress_{std::move(cursor)},
      shown_(progress_) {}

Exporter::~Exporter() { Save(); }

absl::Status Exporter::ReadAhead(int64_t end) {
  std::map<int64_t, Item> items;
  LogRange entries = {.after = gathered_, .through = end};
  const auto take = [&](const LogEntry& entry, const std::shared_ptr<const Decoder>& decoder) {
    items.emplace_hint(items.end(), entry.position, Item{entry, decoder});
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const bool any, core_.log.ReadPage(&entries, take));
  LogRange events = {.after = gathered_, .through = any ? entries.after : end};
  ASSIGN_OR_RETURN(std::vector<v1::Event> page, core_.store.ReadEvents(events));
  if (!page.empty()) {  // There may be more events than one page holds.
    events.after = page.back().position();
    ASSIGN_OR_RETURN(const std::vector<v1::Event> more, core_.store.ReadEvents(events));
    if (!more.empty()) events.through = events.after;
  }
  items.erase(items.upper_bound(events.through), items.end());
  items.try_emplace(events.through);
  for (v1::Event& event : page) {
    Item& item = items[event.position()];
    item.event = std::move(event);
  }
  ahead_ = std::move(items);
  return absl::OkStatus();
}

absl::Status Exporter::Gather(int64_t end, const std::stop_token& stop) {
  for (int count = 0; count < kEntriesPerBatch && gathered_ < end; ++count) {
    if (sink_->full() || stop.stop_requested()) break;
    if (ahead_.empty()) RETURN_IF_ERROR(ReadAhead(end));
    const auto& [position, item] = *ahead_.begin();
    if (item.decoder) RETURN_IF_ERROR(sink_->AddReport(*item.entry, *item.decoder));
    if (item.event) sink_->AddEvent(*item.event);
    if (item.entry) gathered_unix_us_ = item.entry->arrival_unix_us;
    if (progress_.waiting_since_unix_us == 0) progress_.waiting_since_unix_us = gathered_unix_us_;
    // Positions have no gaps but those that retention makes.
    const int64_t from = std::max(gathered_, progress_.cursor.created_position());
    expired_ += std::max<int64_t>(position - from - item.entry.has_value(), 0);
    gathered_ = position;
    ahead_.erase(ahead_.begin());
  }
  return absl::OkStatus();
}

absl::Status Exporter::Deliver(const std::stop_token& stop) {
  Tally tally;
  absl::Status status = sink_->Flush(stop, &tally);
  v1::ExportCursor& cursor = progress_.cursor;
  if (status.ok()) {
    cursor.set_position(gathered_);
    if (expired_ > 0) {
      tally.dropped[kExpired] = std::exchange(expired_, 0);
      tally.why_dropped = "retention removed them from the log before they were sent";
    }
  }
  cursor.set_sent(cursor.sent() + tally.sent);
  std::string drops;
  for (const auto& [reason, count] : tally.dropped) {
    (*cursor.mutable_dropped())[reason] += count;
    absl::StrAppend(&drops, drops.empty() ? "" : ", ", count, " ", reason);
  }
  if (!drops.empty() && MayComplain(&told_of_drops_at_)) {
    Log("exporter ", name_, " dropped ", drops, ": ", tally.why_dropped);
  }
  const bool idle = tally.sent == 0 && drops.empty();
  if (!idle || BootClock() - saved_at_ >= kIdleSaveInterval) Save();
  return status;
}

absl::Duration Exporter::Step(const std::stop_token& stop) {
  const int64_t end = core_.events_saved_through();
  const int64_t sent_before = progress_.cursor.sent();
  // What was gathered before a failure to read is still delivered.
  absl::Status status = Gather(end, stop);
  const bool at_end = gathered_ >= end;
  if (sink_->ready()) {
    absl::Status delivered = Deliver(stop);
    if (delivered.ok()) progress_.waiting_since_unix_us = at_end ? 0 : gathered_unix_us_;
    if (delivered.ok() && at_end && end >= first_end_) {
      sink_->AddPresent();
      delivered = Deliver(stop);
    }
    status.Update(delivered);
  }
  if (!stop.stop_requested()) NoteOutcome(status);
  if (!status.ok()) return backoff_;
  if (!at_end) return absl::ZeroDuration();
  return progress_.cursor.sent() == sent_before ? kIdlePause : kBatchPause;
}

void Exporter::NoteOutcome(const absl::Status& status) {
  if (status.ok()) {
    if (!progress_.up) Log("exporter ", name_, " is delivering again");
    complained_at_ = -absl::InfiniteDuration();
    backoff_ = absl::ZeroDuration();
  } else {
    if (MayComplain(&complained_at_)) {
      Log("exporter ", name_, " cannot deliver, and will keep trying: ", status.message());
    }
    ++progress_.failures;
    backoff_ = std::clamp(backoff_ * 1.5, kIdlePause, kLongestBackoff);
  }
  progress_.up = status.ok();
  const std::lock_guard lock(mu_);
  shown_ = progress_;
}

// If this fails, as on a full disk, more is sent twice after a restart, and that is all.
void Exporter::Save() {
  std::string bytes = StableBytes(progress_.cursor);
  saved_at_ = BootClock();
  if (bytes != saved_ && core_.store.SaveState(CursorName(name_), bytes).ok()) {
    saved_ = std::move(bytes);
  }
}

void Exporter::AddHealth(Samples* out) const {
  const Progress progress = [&] {
    const std::lock_guard lock(mu_);
    return shown_;
  }();
  const v1::ExportCursor& cursor = progress.cursor;
  const Label exporter = {"exporter", name_};
  const absl::Duration lag = absl::Now() - absl::FromUnixMicros(progress.waiting_since_unix_us);
  out->Add(kExportUp, progress.up, {exporter});
  out->Add(
      kExportLag,
      progress.waiting_since_unix_us == 0 ? 0 : std::max<int64_t>(absl::ToInt64Seconds(lag), 0),
      {exporter});
  out->Add(kExportBacklog, core_.fleet.latest().position - cursor.position(), {exporter});
  out->Add(kExportFailures, progress.failures, {exporter});
  out->Add(kExportSent, cursor.sent(), {exporter});
  // Each is there from the start, since increase() cannot see a counter's first step.
  for (const char* reason : kDropReasons) {
    const auto found = cursor.dropped().find(reason);
    out->Add(kExportDropped, found == cursor.dropped().end() ? 0 : found->second,
             {exporter, {"reason", reason}});
  }
}

}  // namespace vitals::telemetry
