// Keeps the log within its age and size, a short step at a time between commits.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/time/time.h>

#include "collector/ingest/ledger.h"
#include "vitals/v1/collector_config.pb.h"

namespace vitals {

struct RetentionPolicy {
  static absl::StatusOr<RetentionPolicy> Of(const v1::RetentionConfig& config);

  absl::Duration routine;
  absl::Duration notable;
  uint64_t max_bytes = 0;
};

// Works in rounds: first by age, then by size, and each time routine reports before the rest. It
// spares the entries behind standing findings and each node's newest figures. For the ledger's
// thread.
class Retention {
 public:
  Retention(RetentionPolicy policy, Store& store, const Fleet& fleet, Ledger& ledger)
      : policy_(policy), store_(store), fleet_(fleet), ledger_(ledger) {}

  // Starts a round if one is due, takes a step if one is under way, and says how many entries went.
  int64_t Step(absl::Time now);
  bool busy() const { return stage_ != kIdle; }

 private:
  enum Stage { kRoutineByAge, kNotableByAge, kRoutineBySize, kNotableBySize, kIdle };

  void StartRound(absl::Time now);
  absl::StatusOr<int64_t> Prune(absl::Time now);

  const RetentionPolicy policy_;
  Store& store_;
  const Fleet& fleet_;
  Ledger& ledger_;

  Stage stage_ = kIdle;
  absl::Time round_started_ = absl::InfinitePast();
  int64_t before_ = 0;  // The round leaves alone what came after `spared_` was worked out.
  absl::flat_hash_set<int64_t> spared_;
  // How far earlier rounds got. They go back to the start now and then, for what was spared once.
  int64_t routine_through_ = 0;
  int64_t notable_through_ = 0;
  absl::Time rewound_ = absl::InfinitePast();
  absl::Time said_full_[2];  // For routine reports, and for the rest.
  absl::Status last_outcome_;
};

}  // namespace vitals
