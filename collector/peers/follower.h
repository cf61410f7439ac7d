// Keeps Peers level with the log, and the fleet's findings level with Peers.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "collector/ingest/core.h"
#include "collector/peers/peers.h"

namespace vitals {

// Thread-safe. It has no thread of its own: whoever needs it to be level does the work.
class PeerFollower {
 public:
  PeerFollower(v1::PeersConfig config, Core core)
      : config_(std::move(config)), core_(std::move(core)) {}

  // Judges the log as far as it now goes, and then records the findings that have changed. Gives
  // DeadlineExceeded if `patience` runs out first; the next call goes on from there.
  absl::Status CatchUp(absl::Duration patience);
  // The entries that it has yet to judge. Unknown, and so all of them, until its state is loaded.
  int64_t backlog() const { return core_.fleet.latest().position - position_; }

  // Does nothing if nothing has been read since the last time. Unless `now`, it also waits until
  // reading that again would cost more than saving.
  absl::Status Save(bool now);

  // Holds up judging while it runs.
  template <typename Look>
  auto Read(Look look) const {
    const std::lock_guard lock(peers_mu_);
    return look(std::as_const(*peers_));
  }

 private:
  // The dictionaries that hold no news of a node, for as long as Peers learns nothing else of it.
  struct Familiar {
    uint64_t revision = 0;
    std::vector<size_t> dictionaries;  // Hashes of their ids.
  };

  absl::Status Load();
  void TakeReport(const LogEntry& entry, const Decoder& decoder);
  void TakeAction(const v1::Action& action);
  void Settle();
  absl::Status Publish();

  const v1::PeersConfig config_;
  const Core core_;
  std::atomic<int64_t> position_ = 0;
  std::atomic<int64_t> published_ = -1;  // The fleet shows what the entries up to here imply.

  std::timed_mutex turn_;  // Guards all that follows. Changing `peers_` takes `peers_mu_` too.
  mutable std::mutex peers_mu_;
  std::unique_ptr<Peers> peers_ = std::make_unique<Peers>(config_);
  bool loaded_ = false;
  absl::flat_hash_map<std::string, Familiar> familiar_;
  // The nodes whose findings the fleet may have wrong. If true, the node is told even if not.
  std::map<std::string, bool> unpublished_;
  int64_t unsaved_work_ = 0;  // Entries and figures.
  absl::Duration saved_at_;   // On the boot clock.
};

}  // namespace vitals
