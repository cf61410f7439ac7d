// Where the collector keeps its log, and what it derives from the log.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checks/report/codec.h"
#include "vitals/v1/collector.pb.h"

namespace vitals {

// A report, or else an action.
struct LogEntry {
  int64_t position = 0;  // Rises along the log, from 1.
  int64_t arrival_unix_us = 0;

  std::string node;
  std::string spool_id;
  int64_t time_unix_us = 0;
  v1::Report::Retention retention = v1::Report::NOTABLE;
  v1::PackedReport packed;

  std::optional<v1::Action> action;
};

struct LogRange {
  int64_t after = 0;  // Positions.
  int64_t through = std::numeric_limits<int64_t>::max();
  int64_t since_unix_us = std::numeric_limits<int64_t>::min();  // The entries' own times.
  int64_t until_unix_us = std::numeric_limits<int64_t>::max();  // Not included.
  // For the log: if set, only these nodes' reports, and no actions.
  const absl::flat_hash_set<std::string>* nodes = nullptr;
};

// Which entries to remove, from the oldest on.
struct Sweep {
  int64_t after = 0;   // Positions.
  int64_t before = 0;  // Never past the last entry, so that no position is used twice.
  // It ends at the first entry that arrived from then until now. One that a wrong clock dated
  // later than now is passed over.
  int64_t keep_from_unix_us = 0;
  int64_t now_unix_us = 0;
  bool notable = false;  // Not only routine reports, but every entry and its event.
  const absl::flat_hash_set<int64_t>* spared = nullptr;
};

struct Swept {
  int64_t through = 0;  // Where the next step starts.
  bool done = false;
  int64_t entries = 0;
  int64_t reached_unix_us = 0;            // The arrival of the entry at `through`.
  std::vector<std::string> dictionaries;  // Removed too, since no entry uses them.
};

// One thread writes. Any number read, and neither waits for the other. A write is durable when it
// returns, and one that fails changes nothing.
class Store {
 public:
  virtual ~Store() = default;

  // Gives each entry its position. A report whose sequence is not above the last one stored for its
  // node and spool is a repeat: it is left out, and its position stays 0.
  virtual absl::Status Append(absl::Span<const Dictionary* const> dictionaries,
                              absl::Span<LogEntry> entries) = 0;
  // An event that is already there is left as it is, so replaying the log is harmless.
  virtual absl::Status SaveEvents(absl::Span<const v1::Event> events) = 0;
  virtual absl::Status SaveSnapshot(const v1::Snapshot& snapshot) = 0;
  // What a reader of the log has derived from it, or how far it has got. For any thread. It holds
  // up appending while it is written, so save a large one seldom.
  virtual absl::Status SaveState(const std::string& name, const std::string& bytes) = 0;
  // Takes one short step, so that appending does not wait long.
  virtual absl::StatusOr<Swept> Prune(const Sweep& sweep) = 0;

  // Not counting the space that is free for reuse.
  virtual absl::StatusOr<uint64_t> UsedBytes() = 0;
  // Both give the first page, of bounded size, in order. An empty page is the end. A long scan is
  // much quicker if it hands in a `spent` page, whose memory is used again.
  virtual absl::StatusOr<std::vector<LogEntry>> ReadLog(const LogRange& range,
                                                        std::vector<LogEntry> spent) = 0;
  absl::StatusOr<std::vector<LogEntry>> ReadLog(const LogRange& range) {
    return ReadLog(range, {});
  }
  virtual absl::StatusOr<std::vector<v1::Event>> ReadEvents(const LogRange& range) = 0;
  // NotFound if there is none.
  virtual absl::StatusOr<Dictionary> ReadDictionary(const std::string& id) = 0;
  // Empty if none was saved.
  virtual absl::StatusOr<std::string> ReadState(const std::string& name) = 0;
  // Empty if there is none that can be read.
  virtual absl::StatusOr<v1::Snapshot> ReadSnapshot() = 0;
};

}  // namespace vitals
