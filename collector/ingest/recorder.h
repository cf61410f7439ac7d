// The one thread that writes. Whatever arrives while it commits goes into its next commit.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "collector/fleet/brake.h"
#include "collector/fleet/silence.h"
#include "collector/ingest/ledger.h"
#include "collector/ingest/retention.h"

namespace vitals {

// Since the start.
struct IngestCounters {
  std::atomic<int64_t> stored = 0;
  std::atomic<int64_t> repeated = 0;
  std::atomic<int64_t> refused = 0;
  std::atomic<int64_t> turned_away = 0;  // Whole messages.
  std::atomic<int64_t> commits = 0;
  std::atomic<int64_t> failed_commits = 0;
  std::atomic<int64_t> expired = 0;  // Entries that retention removed.
  std::atomic<int64_t> open_streams = 0;
  std::atomic<bool> storing = true;  // Whether the last commit succeeded.
};

class Recorder {
 public:
  // Called once, on the recorder's thread, or at once if the work is turned away. Must not block.
  using Done = std::function<void(absl::StatusOr<v1::Ack>)>;

  // Called on the recorder's thread, once the brake has weighed the changes. Must not block.
  using Listener = std::function<void(const FleetChanges&)>;

  // Restores `fleet` from `store` first.
  static absl::StatusOr<std::unique_ptr<Recorder>> Start(Store& store, Fleet& fleet,
                                                         SilencePolicy silence,
                                                         RetentionPolicy retention,
                                                         v1::BrakeConfig brake = {},
                                                         Listener listener = nullptr);
  // Finishes what was handed in, and saves a snapshot.
  ~Recorder();

  // An Ack means that the message is committed and shows in the fleet. Until `done` is called,
  // `sender` must last and must deliver nothing else: a message that overtook a failed one would
  // make that one look like a repeat.
  void Deliver(v1::Upstream message, Sender* sender, Done done);

  // Returns once the actions are committed and show in the fleet, and the brake has weighed all
  // that came before. There may be none.
  absl::Status Record(std::vector<v1::Action> actions);

  int64_t events_saved_through() const { return ledger_.events_saved_through(); }
  DictionaryCache& dictionaries() { return *ledger_.dictionaries(); }
  IngestCounters& counters() { return counters_; }

 private:
  struct Job {
    Batch batch;
    v1::Ack ack;
    bool from_node = false;
    bool urgent = true;
    Done done;
  };

  Recorder(Store& store, Fleet& fleet, v1::BrakeConfig brake, Listener listener)
      : fleet_(fleet),
        ledger_(store, fleet),
        brake_(std::move(brake), fleet),
        listener_(std::move(listener)) {}
  void Enqueue(Job job);
  void Run(SilenceWatch watch, Retention retention);
  absl::Status CommitJobs(std::vector<Job> jobs);
  absl::Status CommitBatch(Batch* batch);
  absl::Status MindBrake();
  void TellListener();

  const Fleet& fleet_;
  Ledger ledger_;
  BrakeWatch brake_;
  const Listener listener_;
  absl::Time all_orders_sent_;
  IngestCounters counters_;
  absl::Status last_commit_;

  std::mutex mu_;
  std::condition_variable wake_;
  std::vector<Job> queue_;   // Guarded by mu_.
  size_t queued_bytes_ = 0;  // Guarded by mu_.
  bool urgent_ = false;      // Guarded by mu_.
  bool stopping_ = false;    // Guarded by mu_.
  std::thread thread_;
};

}  // namespace vitals
