// The stored dictionaries that are in use, ready to decode with.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "checks/report/codec.h"
#include "collector/fleet/outline.h"
#include "collector/store/store.h"

namespace vitals {

struct Decoder {
  explicit Decoder(Dictionary parsed);
  // `base` is the dictionary's.
  Decoder(Dictionary parsed, const v1::Report& base);

  Dictionary dictionary;
  Outline outline;
  size_t bytes = 0;  // In memory.
};

// Thread-safe. Holds about `max_bytes`; what it has let go of is read from the store again.
class DictionaryCache {
 public:
  DictionaryCache(Store& store, size_t max_bytes) : store_(store), max_bytes_(max_bytes) {}

  // NotFound if the store has none.
  absl::StatusOr<std::shared_ptr<const Decoder>> Get(const std::string& id);
  // Gets those of the entries on several threads, so that later calls find them in memory.
  void Load(absl::Span<const LogEntry> entries);
  // Null unless it is in memory.
  std::shared_ptr<const Decoder> Peek(const std::string& id);
  // Only for a dictionary that the store has.
  void Add(std::shared_ptr<const Decoder> decoder);
  // Hold it from before the store may drop dictionaries until each is removed here. So whoever is
  // told NotFound also sees that in removals().
  std::unique_lock<std::mutex> BeginRemoving() { return std::unique_lock(removing_); }
  // For a dictionary that the store no longer has.
  void Remove(const std::string& id);
  int64_t removals() const { return removals_; }

 private:
  using Generation = absl::flat_hash_map<std::string, std::shared_ptr<const Decoder>>;

  void AddLocked(std::shared_ptr<const Decoder> decoder);

  Store& store_;
  const size_t max_bytes_;
  std::mutex removing_;
  std::mutex mu_;  // Guards all that follows.
  // When `recent_` is half the limit it becomes `older_`, whose entries move back as they are used.
  Generation recent_;
  Generation older_;
  size_t recent_bytes_ = 0;
  std::atomic<int64_t> removals_ = 0;
};

}  // namespace vitals
