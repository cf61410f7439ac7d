// Sorting an agent's message into the reports to store and the reports to refuse.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collector/ingest/dictionary_cache.h"
#include "vitals/v1/agent_service.pb.h"

namespace vitals {

// One stream.
struct Sender {
  std::string name;  // For the collector's log.
  std::function<absl::Status(const std::string& node)> may_report;
  // Counts bytes against a node's rate or, given no node, against the credentials'. May be null.
  std::function<absl::Status(const std::string& node, size_t bytes)> spend;
  bool daemon = false;        // Nobody waits for its routine reports.
  bool amid_message = false;  // Admit has left some of the last one.
  absl::flat_hash_map<std::string, std::string> refused_dictionaries;  // Why, by id.
  std::optional<int64_t> removals_at_start;  // DictionaryCache::removals at its first message.
};

// What goes into one commit.
struct Batch {
  struct Decoded {
    std::shared_ptr<const Decoder> decoder;
    v1::Report head;
  };

  void AddAction(v1::Action action);
  // Adds the other's entries, as of this one's arrival.
  void Absorb(Batch other);

  int64_t arrival_unix_us = 0;
  absl::flat_hash_map<std::string, std::shared_ptr<const Decoder>> dictionaries;  // New ones.
  std::vector<LogEntry> entries;
  std::vector<Decoded> decoded;  // One for each entry; empty for an action.
  size_t bytes = 0;              // In memory.
  // DictionaryCache::removals before the first of its dictionaries was looked up.
  int64_t removals = std::numeric_limits<int64_t>::max();
};

// Moves what can be stored from `message` to `batch`, and gives the answer to send once that is
// committed. Fails if the message breaks the protocol or the store cannot be read; the stream must
// then end, as it must if the sender is past its rate. For any thread.
//
// Of a message that takes much memory it moves only a part. Call it again once that is committed.
absl::StatusOr<v1::Ack> Admit(v1::Upstream* message, Sender* sender, DictionaryCache* cache,
                              Batch* batch);

}  // namespace vitals
