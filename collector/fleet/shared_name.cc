#include "collector/fleet/shared_name.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "checks/deep/peer_codes.h"
#include "collector/fleet/changes.h"

namespace vitals {
namespace {

using Voices = v1::NodeState::Voices;

// An old boot's reports may come late, once, from a disk that was out of use.
constexpr uint32_t kReturnsWhenShared = 3;
constexpr uint32_t kReportsAloneToEnd = 10;
// One of the two may report far less often, as from cron beside a daemon.
constexpr uint32_t kReportsAloneToForget = 1000;
constexpr int kVoicesKept = 8;

void Hear(absl::string_view id, Voices* voices) {
  if (id.empty()) return;
  auto& ids = *voices->mutable_ids();
  const bool shared = voices->returns() >= kReturnsWhenShared;
  if (!ids.empty() && *ids.rbegin() == id) {
    if (voices->returns() > 0) voices->set_alone(voices->alone() + 1);
    if (voices->alone() >= (shared ? kReportsAloneToEnd : kReportsAloneToForget))
      voices->clear_returns();
    return;
  }
  voices->clear_alone();
  if (const auto known = absl::c_find(ids, id); known != ids.end()) {
    voices->set_returns(std::min(voices->returns() + 1, kReturnsWhenShared));
    ids.erase(known);
  } else {
    if (!shared)
      voices->clear_returns();  // The late reports of one boot after another do not add up.
    if (ids.size() == kVoicesKept) ids.erase(ids.begin());
  }
  ids.Add(std::string(id));
}

// A daemon whose disk fails takes turns between two spools of its own.
bool IsFromMemory(const v1::Report& frame) {
  return absl::c_any_of(frame.checks(),
                        [](const auto& run) { return run.name() == "agent-state"; });
}

bool IsNameShared(const v1::NodeState& state) {
  return std::max(state.boots().returns(), state.daemons().returns()) >= kReturnsWhenShared;
}

}  // namespace

bool NoteVoice(const v1::Report& frame, Arrival arrival, v1::NodeState* state) {
  if (frame.origin() == v1::Report::IMPORT || !RunsChecks(frame.origin())) return false;
  Hear(frame.boot_id(), state->mutable_boots());
  if (frame.origin() == v1::Report::DAEMON && !IsFromMemory(frame)) {
    Hear(arrival.spool_id, state->mutable_daemons());
  }
  return IsNameShared(*state) != state->has_shared_name();
}

void MoveSharedName(Arrival arrival, v1::NodeState* state) {
  if (!IsNameShared(*state)) return state->clear_shared_name();
  if (state->has_shared_name()) return;
  const auto& boots = state->boots().ids();
  *state->mutable_shared_name() =
      OwnFinding(PeerCode("name-shared"),
                 state->boots().returns() == 0
                     ? "two daemons on one machine report under this name"
                     : absl::StrCat("two machines report under this name; their boot ids are ",
                                    boots[boots.size() - 2], " and ", boots[boots.size() - 1]),
                 arrival);
}

}  // namespace vitals
