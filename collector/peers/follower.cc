#include "collector/peers/follower.h"

#include <absl/algorithm/container.h>
#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>

#include "checks/report/categories.h"
#include "collector/fleet/clears.h"
#include "collector/peers/suspects.h"
#include "common/program.h"
#include "common/status.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr char kPeersStateName[] = "peers";
constexpr size_t kMostFamiliarDictionaries = 16;
constexpr int64_t kLeastWorkToSave = 200000;
constexpr absl::Duration kLongestUnsaved = absl::Hours(1);

bool HoldsBenchmarks(const Outline& outline) {
  return absl::c_any_of(outline.series, [](const Outline::Series& series) {
    return series.category != kGpuRecords && series.category != kUtilization.name;
  });
}

absl::Status StillBehind(int64_t entries) {
  return absl::DeadlineExceededError(absl::StrCat("it has yet to compare the last ", entries,
                                                  " reports with their peers; try again shortly"));
}

}  // namespace

absl::Status PeerFollower::CatchUp(absl::Duration patience) {
  const int64_t wanted = core_.fleet.latest().position;
  if (published_ >= wanted) return absl::OkStatus();
  const absl::Duration give_up = BootClock() + patience;
  const std::unique_lock turn(turn_, absl::ToChronoMicroseconds(patience));
  if (published_ >= wanted) return absl::OkStatus();
  if (!turn) return StillBehind(backlog());
  if (!loaded_) RETURN_IF_ERROR(Load());

  const auto take = [&](const LogEntry& entry, const std::shared_ptr<const Decoder>& decoder) {
    entry.action ? TakeAction(*entry.action) : TakeReport(entry, *decoder);
    position_ = entry.position;
    ++unsaved_work_;
    return absl::OkStatus();
  };
  // To the very end, since findings from part of the way could undo newer ones.
  LogRange range = {.after = position_, .through = core_.fleet.latest().position};
  for (bool more = config_.enabled(); more;) {
    ASSIGN_OR_RETURN(more, core_.log.ReadPage(&range, take));
    if (range.after < range.through && BootClock() > give_up) return StillBehind(backlog());
  }
  position_ = range.through;
  RETURN_IF_ERROR(Publish());
  published_ = range.through;
  return absl::OkStatus();
}

absl::Status PeerFollower::Load() {
  ASSIGN_OR_RETURN(const std::string bytes,
                   config_.enabled() ? core_.store.ReadState(kPeersStateName) : "");
  v1::PeersState state;
  if (!bytes.empty()) {
    auto restored = std::make_unique<Peers>(config_);
    const absl::Status status = state.ParseFromString(bytes) ? restored->Restore(state)
                                                             : absl::DataLossError("it is damaged");
    if (status.ok()) {
      const std::lock_guard lock(peers_mu_);
      peers_ = std::move(restored);
      position_ = state.position();
      Settle();
    } else {
      Log("comparing nodes from the start of the log, and not from what was saved: ",
          status.message());
    }
  }
  for (const v1::PeersState::Node& node : state.nodes()) {
    if (!node.findings().empty()) unpublished_.try_emplace(node.name());
  }
  core_.fleet.ForEach([&](const v1::NodeState& node) {
    if (!node.fleet_findings().empty()) unpublished_.try_emplace(node.node());
  });
  loaded_ = true;
  saved_at_ = BootClock();
  return absl::OkStatus();
}

void PeerFollower::TakeReport(const LogEntry& entry, const Decoder& decoder) {
  const std::string& node = entry.node;
  const v1::Report::Origin origin = decoder.outline.frame.origin();
  const bool whole = origin == v1::Report::CLEAR || HoldsBenchmarks(decoder.outline);
  Familiar& familiar = familiar_[node];
  const size_t dictionary = absl::HashOf(entry.packed.dictionary_id());
  if (!whole && familiar.revision == peers_->RevisionOf(node) &&
      absl::c_linear_search(familiar.dictionaries, dictionary)) {
    return;
  }

  absl::StatusOr<v1::Report> report =
      whole ? UnpackEntry(entry, decoder) : decoder.dictionary.Base();
  if (!report.ok()) return Log("not compared with its peers: ", report.status().message());
  if (!whole) report->set_time_unix_us(entry.time_unix_us);
  unsaved_work_ += report->measurements_size();
  const std::lock_guard lock(peers_mu_);
  peers_->Observe(*report, entry.arrival_unix_us);
  if (IsNodesClear(*report)) {
    peers_->Clear(node, [&](const v1::Finding& finding) { return Ends(*report, finding); });
    unpublished_[node] = true;
  }
  Settle();

  // An import's versions count by its time, which its dictionary does not hold.
  if (whole || (origin == v1::Report::IMPORT && !VersionsIn(*report, "").empty())) return;
  if (familiar.revision != peers_->RevisionOf(node) ||
      familiar.dictionaries.size() >= kMostFamiliarDictionaries) {
    familiar = {peers_->RevisionOf(node)};
  }
  familiar.dictionaries.push_back(dictionary);
}

void PeerFollower::TakeAction(const v1::Action& action) {
  if (action.kind() != v1::Action::CLEAR && action.kind() != v1::Action::FORGET) return;
  const std::lock_guard lock(peers_mu_);
  if (action.kind() == v1::Action::FORGET) {
    peers_->Forget(action.node());
    familiar_.erase(action.node());
  } else {
    peers_->Clear(action.node(), [&](const v1::Finding& finding) {
      return action.device().empty() || IsOnDevice(finding, action.device());
    });
  }
  unpublished_.try_emplace(action.node());  // It may have made our last word void.
  Settle();
}

void PeerFollower::Settle() {
  for (std::string& node : peers_->Settle()) unpublished_.try_emplace(std::move(node));
}

absl::Status PeerFollower::Publish() {
  std::vector<v1::Action> actions;
  for (const auto& [node, regardless] : unpublished_) {
    v1::Action action;
    action.set_kind(v1::Action::FLEET_FINDINGS);
    action.set_node(node);
    action.set_judged_position(position_);
    *action.mutable_findings() = peers_->FindingsOf(node);
    bool differs = regardless;
    core_.fleet.Visit(node, [&](const v1::NodeState& state) {
      differs |= !absl::c_equal(state.fleet_findings(), action.findings(), SameStatement);
    });
    if (differs) actions.push_back(std::move(action));
  }
  if (!actions.empty()) RETURN_IF_ERROR(core_.record(std::move(actions)));
  unpublished_.clear();
  return absl::OkStatus();
}

absl::Status PeerFollower::Save(bool now) {
  const std::lock_guard turn(turn_);
  const auto enough = kLeastWorkToSave + 2 * static_cast<int64_t>(peers_->series_count());
  if (unsaved_work_ == 0 ||
      (!now && unsaved_work_ < enough && BootClock() - saved_at_ < kLongestUnsaved)) {
    return absl::OkStatus();
  }
  // Even if it fails, or a full disk would be offered the whole state several times a second.
  unsaved_work_ = 0;
  saved_at_ = BootClock();
  v1::PeersState state = peers_->Save();
  state.set_position(position_);
  return core_.store.SaveState(kPeersStateName, state.SerializeAsString());
}

}  // namespace vitals
