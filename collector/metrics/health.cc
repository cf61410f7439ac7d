#include "collector/metrics/health.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>

#include "common/host_list.h"

namespace vitals {

using telemetry::Family;
using telemetry::Samples;

namespace {

constexpr Family kReports = {"reports_total", "Reports received, by what became of them."};
constexpr Family kTurnedAway = {
    "messages_turned_away_total",
    "Whole messages from agents that were not taken. Their reports stay with the agents."};
constexpr Family kCommits = {"commits_total", "Commits to the store."};
constexpr Family kStoring = {"storing", "0 while the last commit to the store has failed."};
constexpr Family kExpiredEntries = {"expired_entries_total", "Entries that retention removed."};
constexpr Family kAgentStreams = {"agent_streams", "Open streams from agents."};
constexpr Family kStoreUsed = {"store_used_bytes", "Space in use in the store."};
constexpr Family kAuthorityExpiry = {"authority_expiry_timestamp_seconds",
                                     "When the authority's certificate expires."};
constexpr Family kCredentialsExpiry = {
    "credentials_expiry_timestamp_seconds",
    "When the first node or person of this role is left with no valid credentials."};
constexpr Family kBuildInfo = {"build_info", "The collector's version."};

// Credentials that are revoked do not count, nor those whose holders have longer-lived ones.
std::map<Role, absl::Time> FirstExpiries(const Authority& authority) {
  absl::flat_hash_map<std::pair<Role, std::string>, absl::Time> covered_until;
  for (const Holder& holder : authority.Issued().value_or(std::vector<Holder>())) {
    if (authority.IsRevoked(holder).value_or(false)) continue;
    auto names = ExpandHostList(holder.nodes).value_or(std::vector<std::string>());
    if (names.empty()) names.push_back(holder.name);
    for (const std::string& name : names) {
      absl::Time& until = covered_until[{holder.role, name}];
      until = std::max(until, holder.expires);
    }
  }
  std::map<Role, absl::Time> first;
  for (const auto& [who, until] : covered_until) {
    absl::Time& soonest = first.try_emplace(who.first, until).first->second;
    soonest = std::min(soonest, until);
  }
  return first;
}

void AddIngestSeries(const IngestCounters& counters, Samples* out) {
  out->Add(kReports, counters.stored, {{"outcome", "stored"}});
  out->Add(kReports, counters.repeated, {{"outcome", "repeated"}});
  out->Add(kReports, counters.refused, {{"outcome", "refused"}});
  out->Add(kTurnedAway, counters.turned_away);
  out->Add(kCommits, counters.commits, {{"outcome", "ok"}});
  out->Add(kCommits, counters.failed_commits, {{"outcome", "failed"}});
  out->Add(kStoring, counters.storing);
  out->Add(kExpiredEntries, counters.expired);
  out->Add(kAgentStreams, counters.open_streams);
}

}  // namespace

std::function<void(Samples*)> CollectorHealth(Store& store, const Authority& authority,
                                              const IngestCounters& counters) {
  return [&](Samples* out) {
    AddIngestSeries(counters, out);
    if (const auto used = store.UsedBytes(); used.ok()) out->Add(kStoreUsed, *used);
    out->Add(kAuthorityExpiry, absl::ToUnixSeconds(ExpiryOf(authority.keys().certificate.get())));
    for (const auto& [role, time] : FirstExpiries(authority)) {
      out->Add(kCredentialsExpiry, absl::ToUnixSeconds(time), {{"role", RoleName(role)}});
    }
    out->Add(kBuildInfo, 1, {{"version", VITALS_VERSION}});
  };
}

}  // namespace vitals
