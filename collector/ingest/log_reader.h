// Reading the log with each report's dictionary at hand.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>

#include "collector/ingest/dictionary_cache.h"

namespace vitals {

// Thread-safe, and cheap to copy. Never holds up ingest.
class LogReader {
 public:
  // The decoder is null for an action.
  using Take =
      absl::FunctionRef<absl::Status(const LogEntry&, const std::shared_ptr<const Decoder>&)>;

  LogReader(Store& store, DictionaryCache& dictionaries)
      : store_(store), dictionaries_(dictionaries) {}

  // Gives `take` the first page of `range`, in order, and moves `range->after` past each entry
  // that it accepts. False if there was nothing left.
  absl::StatusOr<bool> ReadPage(LogRange* range, Take take) const;
  // Every page.
  absl::Status Read(LogRange range, Take take) const;

  Store& store() const { return store_; }

 private:
  Store& store_;
  DictionaryCache& dictionaries_;
};

// The report whole, with its id.
absl::StatusOr<v1::Report> UnpackEntry(const LogEntry& entry, const Decoder& decoder);

}  // namespace vitals
