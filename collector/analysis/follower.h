// Keeps the index up with the log, and saved in the store.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/time/time.h>

#include <deque>
#include <mutex>
#include <stop_token>

#include "collector/analysis/index.h"
#include "collector/analysis/scan.h"
#include "collector/ingest/core.h"

namespace vitals {

// Thread-safe.
class IndexFollower {
 public:
  explicit IndexFollower(const Core& core);

  // Gives `read` the index, once it has all that was acknowledged before the call. Following waits
  // meanwhile, but ingest does not.
  absl::Status Read(StillWanted wanted, absl::FunctionRef<void(const AnalysisIndex&)> read);

  // Catches up, and saves the index if that is due. For one thread.
  void Step(const std::stop_token& stop);
  // For the same thread, or once it has ended.
  absl::Status Save();

  LayoutCache& layouts() { return layouts_; }

 private:
  absl::Status RestoreLocked();
  absl::Status FollowPageLocked(int64_t end);
  void AddEventsBeforeLocked(int64_t position);

  const Core core_;
  LayoutCache layouts_;

  std::mutex mu_;
  AnalysisIndex index_;  // Guarded by mu_, as are the next five.
  bool restored_ = false;
  std::deque<v1::Event> events_;  // All that come after the index and up to `events_through_`.
  int64_t events_through_ = 0;
  int64_t saved_position_ = 0;
  int64_t saved_changes_ = 0;

  absl::Duration saved_at_;  // On the boot clock.
  absl::Duration save_took_;
  absl::Status last_outcome_;
};

}  // namespace vitals
