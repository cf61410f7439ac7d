// A durable cursor on the log, which feeds one sink.
#pragma once

#include <absl/time/time.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "collector/export/series/series.h"
#include "collector/export/sink.h"
#include "collector/ingest/core.h"
#include "vitals/v1/export.pb.h"

namespace vitals::telemetry {

// The cursor is saved only after the sink has flushed, so a crash repeats at most one batch.
class Exporter {
 public:
  // With no saved cursor, it starts at what arrived in the last `backfill`.
  static absl::StatusOr<std::unique_ptr<Exporter>> Open(std::string name, absl::Duration backfill,
                                                        std::unique_ptr<Sink> sink, Core core);
  ~Exporter();

  // Sends one batch, and says how long to wait. For one thread.
  absl::Duration Step(const std::stop_token& stop);

  // For any thread.
  void AddHealth(Samples* out) const;

 private:
  // Retention may have removed the entry and left its event.
  struct Item {
    std::optional<LogEntry> entry;
    std::shared_ptr<const Decoder> decoder;
    std::optional<v1::Event> event;
  };
  struct Progress {
    v1::ExportCursor cursor;
    int64_t waiting_since_unix_us = 0;  // The arrival of the oldest entry that is not sent.
    int64_t failures = 0;
    bool up = true;
  };

  Exporter(std::string name, std::unique_ptr<Sink> sink, Core core, v1::ExportCursor cursor);
  absl::Status ReadAhead(int64_t end);
  absl::Status Gather(int64_t end, const std::stop_token& stop);
  absl::Status Deliver(const std::stop_token& stop);
  void NoteOutcome(const absl::Status& status);
  void Save();

  const std::string name_;
  const std::unique_ptr<Sink> sink_;
  const Core core_;
  const int64_t first_end_;  // Of the log, at the start.

  std::map<int64_t, Item> ahead_;  // Read, and not yet given to the sink.
  int64_t gathered_;               // The sink has been given the log up to here.
  int64_t gathered_unix_us_ = 0;
  int64_t expired_ = 0;  // Between the cursor and there.
  Progress progress_;
  std::string saved_;
  absl::Duration saved_at_;
  absl::Duration backoff_;
  absl::Duration complained_at_ = -absl::InfiniteDuration();
  absl::Duration told_of_drops_at_ = -absl::InfiniteDuration();

  mutable std::mutex mu_;
  Progress shown_;  // Guarded by mu_.
};

}  // namespace vitals::telemetry
