#include "collector/peers/skew.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "checks/catalog.h"
#include "checks/deep/peer_codes.h"
#include "collector/peers/suspects.h"

namespace vitals {
namespace {

using Version = v1::HeldVersions::Version;

// The devices that have each version, by cohort and version.
using VersionList = std::map<std::pair<std::string, std::string>, std::set<std::string>>;

void AddHeld(const Code& code, const VersionList& list, std::vector<v1::HeldVersions>* all) {
  v1::HeldVersions held;
  held.set_code(code.name);
  for (const auto& [key, devices] : list) {
    if (key.second.empty()) continue;
    Version& version = *held.add_versions();
    version.set_cohort(key.first);
    version.set_version(key.second);
    version.mutable_devices()->Add(devices.begin(), devices.end());
  }
  if (!held.versions().empty()) all->push_back(std::move(held));
}

bool SameVersions(const v1::HeldVersions& a, const v1::HeldVersions& b) {
  return absl::c_equal(a.versions(), b.versions(), [](const Version& x, const Version& y) {
    return x.cohort() == y.cohort() && x.version() == y.version() &&
           absl::c_equal(x.devices(), y.devices());
  });
}

}  // namespace

std::vector<v1::HeldVersions> VersionsIn(const v1::Report& report, const std::string& hardware) {
  VersionList vbios, firmware;
  for (const v1::Gpu& gpu : report.gpus()) {
    vbios[{absl::StrCat(hardware, "\n", gpu.product_name()), gpu.vbios_version()}].insert(
        GpuDevice(gpu).name);
  }
  for (const v1::IbPort& port : report.infiniband().ports()) {
    if (port.role() == v1::IbPort::VIRTUAL) continue;
    firmware[{absl::StrCat(hardware, "\n", port.board_id()), port.firmware_version()}].insert(
        port.adapter());
  }
  std::vector<v1::HeldVersions> all;
  AddHeld(PeerCode("driver-skew"), {{{hardware, report.driver_version()}, {}}}, &all);
  AddHeld(PeerCode("vbios-skew"), vbios, &all);
  AddHeld(PeerCode("firmware-skew"), firmware, &all);
  return all;
}

bool Skew::Set(const std::string& node, const v1::HeldVersions& held) {
  const auto [entry, is_new] = held_[node].try_emplace(held.code());
  v1::HeldVersions& kept = entry->second;
  if (!is_new && held.imported() &&
      (!kept.imported() || held.time_unix_us() < kept.time_unix_us())) {
    return false;
  }
  kept.set_time_unix_us(held.time_unix_us());
  if (kept.imported() == held.imported() && SameVersions(kept, held)) return false;
  Count(node, kept, false);
  kept = held;
  Count(node, kept, true);
  return true;
}

void Skew::Accept(const std::string& node, const std::string& code) {
  held_.at(node).at(code).set_accepted(true);
}

void Skew::Forget(const std::string& node) {
  for (const auto& [code, held] : HeldBy(node)) Count(node, held, false);
  held_.erase(node);
}

void Skew::Count(const std::string& node, const v1::HeldVersions& held, bool add) {
  std::set<CensusKey> counted;
  for (const Version& version : held.versions()) {
    const CensusKey key = {held.code(), version.cohort()};
    Census& census = censuses_[key];
    std::set<std::string>& holders = census.holders[version.version()];
    if (add) {
      holders.insert(node);
    } else if (holders.erase(node); holders.empty()) {
      census.holders.erase(version.version());
    }
    if (counted.insert(key).second) census.nodes += add ? 1 : -1;
  }
  stale_.merge(counted);
}

std::vector<std::string> Skew::Refresh() {
  std::vector<std::string> affected;
  for (const CensusKey& key : std::exchange(stale_, {})) {
    Census& census = censuses_.at(key);
    if (census.holders.empty()) {
      censuses_.erase(key);
      continue;
    }
    const auto& [usual, most] = *absl::c_max_element(
        census.holders, [](auto& a, auto& b) { return a.second.size() < b.second.size(); });
    // Partway through an upgrade no version is the usual one.
    const bool judged = census.nodes >= kFewestPeerNodes && most.size() * 5 >= census.nodes * 4;
    std::set<std::string> odd;
    for (const auto& [version, nodes] : census.holders) {
      const bool is_odd = judged && nodes.size() * 5 <= census.nodes;
      if (is_odd) odd.insert(version);
      if (is_odd != census.odd.contains(version)) {
        affected.insert(affected.end(), nodes.begin(), nodes.end());
      }
    }
    census.usual = usual;
    census.odd = std::move(odd);
  }
  return affected;
}

std::vector<v1::Finding> Skew::FindingsOf(const std::string& node) const {
  std::vector<v1::Finding> findings;
  for (const auto& [code, held] : HeldBy(node)) {
    std::vector<std::string> messages, devices;
    for (const Version& version : held.versions()) {
      const Census& census = censuses_.at({code, version.cohort()});
      if (held.accepted() || !census.odd.contains(version.version())) continue;
      messages.push_back(absl::StrCat(version.version(), version.devices().empty() ? "" : " on ",
                                      absl::StrJoin(version.devices(), ", "),
                                      ", where most like nodes have ", census.usual));
      devices.insert(devices.end(), version.devices().begin(), version.devices().end());
    }
    if (messages.empty()) continue;
    v1::Finding& finding = findings.emplace_back(FleetFinding(*FindCode(code)));
    finding.set_message(absl::StrJoin(messages, "; "));
    finding.set_imported(held.imported());
    finding.set_since_unix_us(held.time_unix_us());
    if (devices.size() == 1) finding.set_device(devices[0]);
  }
  return findings;
}

const Skew::Held& Skew::HeldBy(const std::string& node) const {
  static const Held kNone;
  const auto found = held_.find(node);
  return found == held_.end() ? kNone : found->second;
}

}  // namespace vitals
