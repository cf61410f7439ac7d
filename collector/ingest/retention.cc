#include "collector/ingest/retention.h"

#include <algorithm>

#include "common/program.h"
#include "common/status.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr absl::Duration kRoundInterval = absl::Minutes(1);
constexpr absl::Duration kRewindInterval = absl::Hours(24);
constexpr uint64_t kLeastStoreBytes = uint64_t{1} << 20;

}  // namespace

absl::StatusOr<RetentionPolicy> RetentionPolicy::Of(const v1::RetentionConfig& config) {
  if (config.routine_ms() < 1000 || config.notable_ms() < config.routine_ms()) {
    return absl::InvalidArgumentError(
        "[retention] routine must be at least 1s, and notable no shorter than routine");
  }
  if (config.max_size_bytes() < kLeastStoreBytes) {
    return absl::InvalidArgumentError("[retention] max_size must be at least 1MiB");
  }
  return RetentionPolicy{absl::Milliseconds(config.routine_ms()),
                         absl::Milliseconds(config.notable_ms()), config.max_size_bytes()};
}

int64_t Retention::Step(absl::Time now) {
  if (!busy()) {
    if (absl::AbsDuration(now - round_started_) < std::min(kRoundInterval, policy_.routine))
      return 0;
    StartRound(now);
  }
  const absl::StatusOr<int64_t> removed = Prune(now);
  if (!removed.ok()) {
    stage_ = kIdle;
    if (removed.status() != last_outcome_)
      Log("cannot remove old reports: ", removed.status().message());
  }
  last_outcome_ = removed.status();
  return removed.value_or(0);
}

void Retention::StartRound(absl::Time now) {
  stage_ = kRoutineByAge;
  round_started_ = now;
  if (now - rewound_ >= std::min(kRewindInterval, policy_.routine)) {
    rewound_ = now;
    routine_through_ = notable_through_ = 0;
  }
  // If it fails, as on a full disk, the round goes only as far as the last snapshot.
  ledger_.SaveSnapshot().IgnoreError();
  before_ = ledger_.snapshot_position();
  spared_.clear();
  fleet_.ForEach([&](const v1::NodeState& state) {
    for (const v1::NodeState::Holder& holder : state.holders()) spared_.insert(holder.position());
    for (const auto& [id, grounds] : state.grounds()) {
      spared_.insert({grounds.first_position(), grounds.last_position()});
    }
  });
}

absl::StatusOr<int64_t> Retention::Prune(absl::Time now) {
  const bool by_size = stage_ >= kRoutineBySize;
  const bool notable = stage_ == kNotableByAge || stage_ == kNotableBySize;
  if (by_size) {
    ASSIGN_OR_RETURN(const uint64_t used, store_.UsedBytes());
    if (used <= policy_.max_bytes) {
      stage_ = kIdle;
      return 0;
    }
  }
  int64_t& through = notable ? notable_through_ : routine_through_;
  const absl::Time keep_from =
      by_size ? absl::InfiniteFuture() : now - (notable ? policy_.notable : policy_.routine);
  const auto removing = ledger_.dictionaries()->BeginRemoving();
  ASSIGN_OR_RETURN(const Swept swept,
                   store_.Prune({.after = through,
                                 .before = before_,
                                 .keep_from_unix_us = absl::ToUnixMicros(keep_from),
                                 .now_unix_us = absl::ToUnixMicros(now),
                                 .notable = notable,
                                 .spared = &spared_}));
  through = swept.through;
  if (by_size && swept.entries > 0 && now - said_full_[notable] > kRewindInterval) {
    said_full_[notable] = now;
    Log("the store has reached [retention] max_size, so ",
        notable ? "even findings" : "routine reports", " go early; now those of ",
        FormatUtc(absl::FromUnixMicros(swept.reached_unix_us)));
  }
  for (const std::string& id : swept.dictionaries) ledger_.dictionaries()->Remove(id);
  if (swept.done) stage_ = static_cast<Stage>(stage_ + 1);
  return swept.entries;
}

}  // namespace vitals
