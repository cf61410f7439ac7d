#include "collector/peers/peer_watch.h"

#include <absl/time/clock.h>

#include <optional>

#include "collector/peers/follower.h"
#include "collector/peers/second_runs.h"
#include "common/program.h"
#include "common/status.h"
#include "common/units.h"
#include "common/worker.h"

namespace vitals {
namespace {

constexpr absl::Duration kPeerStep = absl::Milliseconds(200);
constexpr absl::Duration kAskInterval = absl::Seconds(1);
constexpr absl::Duration kUsualPatience = absl::Seconds(2);
constexpr int64_t kHopelessBacklog = 500000;

absl::Status ValidatePeers(const v1::PeersConfig& config) {
  const auto is_share = [](double percent) { return percent > 0 && percent <= 100; };
  if (is_share(config.outlier_percent()) && is_share(config.drift_percent()) &&
      is_share(config.unhealthy_percent()) &&
      config.unhealthy_percent() >= config.outlier_percent()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "[peers] each percent must be above 0 and at most 100, and unhealthy_percent no less than "
      "outlier_percent");
}

}  // namespace

struct PeerWatch::Parts {
  absl::Duration Step() {
    const absl::Status judged = follower.CatchUp(kPeerStep);
    if (absl::IsDeadlineExceeded(judged)) return absl::Milliseconds(1);  // Others may want a turn.
    if (std::exchange(last_outcome, judged) != judged && !judged.ok()) {
      Log("cannot compare nodes with their peers: ", judged.message());
    }
    if (judged.ok() && config.ask_for_runs() && BootClock() >= next_ask) {
      next_ask = BootClock() + kAskInterval;
      runs.Ask(follower.Read([](const Peers& peers) { return peers.wanted_runs(); }), absl::Now());
    }
    Save(/*now=*/false);
    return kPeerStep;
  }

  void Save(bool now) {
    if (const absl::Status saved = follower.Save(now); !saved.ok()) {
      Log("peers will take longer to compare after the next start: ", saved.message());
    }
  }

  const v1::PeersConfig config;
  PeerFollower follower;
  SecondRuns runs;
  absl::Status last_outcome;
  absl::Duration next_ask;
  std::optional<Worker> worker;
};

absl::StatusOr<std::unique_ptr<PeerWatch>> PeerWatch::Start(const v1::CollectorConfig& config,
                                                            const Core& core, Daemons& daemons) {
  RETURN_IF_ERROR(ValidatePeers(config.peers()));
  std::unique_ptr<Parts> parts(
      new Parts{config.peers(),
                {config.peers(), core},
                {core.fleet, daemons, absl::Milliseconds(config.drain().retry_ms())}});
  return std::unique_ptr<PeerWatch>(new PeerWatch(std::move(parts)));
}

PeerWatch::PeerWatch(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {
  parts_->worker.emplace([parts = parts_.get()](const std::stop_token&) { return parts->Step(); });
}

PeerWatch::~PeerWatch() {
  parts_->worker.reset();
  parts_->Save(/*now=*/true);
}

absl::Status PeerWatch::CatchUp() const {
  const bool hopeless = parts_->follower.backlog() > kHopelessBacklog;
  return hopeless ? absl::UnavailableError("nodes are still being compared with their peers")
                  : CatchUp(kUsualPatience);
}

absl::Status PeerWatch::CatchUp(absl::Duration patience) const {
  return parts_->follower.CatchUp(patience);
}

bool PeerWatch::enabled() const { return parts_->config.enabled(); }

std::vector<v1::Outlier> PeerWatch::Outliers() const {
  return parts_->follower.Read([](const Peers& peers) { return peers.Outliers(); });
}

std::vector<v1::Placement> PeerWatch::Placements(const std::string& node) const {
  return parts_->follower.Read([&](const Peers& peers) { return peers.Placements(node); });
}

}  // namespace vitals
