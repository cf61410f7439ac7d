// Where an exporter puts the log.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <map>
#include <stop_token>
#include <string>

#include "collector/ingest/log_reader.h"

namespace vitals::telemetry {

inline constexpr char kExpired[] = "expired";
inline constexpr char kTooOld[] = "too_old";
inline constexpr char kOutOfOrder[] = "out_of_order";
inline constexpr char kRejected[] = "rejected";
inline constexpr char kOverLimit[] = "over_limit";
inline constexpr const char* kDropReasons[] = {kExpired, kTooOld, kOutOfOrder, kRejected,
                                               kOverLimit};

// In the sink's own unit: samples, rows, lines or messages.
struct Tally {
  int64_t sent = 0;
  std::map<std::string, int64_t> dropped;  // By reason.
  std::string why_dropped;                 // As the receiver last put it.
};

// For one thread. It holds what it is given until a Flush succeeds.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual absl::Status AddReport(const LogEntry& /*entry*/, const Decoder& /*decoder*/) {
    return absl::OkStatus();
  }
  virtual void AddEvent(const v1::Event& /*event*/) {}
  // Called when all of the log has been flushed, for a sink that also tells of the present.
  virtual void AddPresent() {}

  virtual bool full() const = 0;
  // False while it would rather wait for more.
  virtual bool ready() const { return true; }
  // After a failure it is called again, perhaps with more added. It may have nothing to do.
  virtual absl::Status Flush(const std::stop_token& stop, Tally* tally) = 0;
};

}  // namespace vitals::telemetry
