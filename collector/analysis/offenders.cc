#include "collector/analysis/offenders.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "common/text.h"

namespace vitals {
namespace {

// One fault shows as several findings, and some take minutes to.
constexpr int64_t kIncidentSpreadUs = 10 * kMinuteUs;

struct Offence {
  const std::string* node;
  const v1::Episode* episode;
};

// An episode joins an incident if it begins soon after, on the same node, while that lasts.
void CountIncidents(const std::vector<Offence>& by_start, v1::Offender* offender) {
  std::vector<bool> unhealthy;
  const Offence* first = nullptr;
  int64_t over = 0;
  for (const Offence& offence : by_start) {
    const v1::Episode& episode = *offence.episode;
    if (first == nullptr || first->node != offence.node || episode.first_unix_us() > over) {
      first = &offence;
      over = episode.first_unix_us();
      unhealthy.push_back(false);
    }
    const int64_t latest = first->episode->first_unix_us() + kIncidentSpreadUs;
    // One that never stood, being from an old log, is not known to have ended.
    const bool ended = episode.end_unix_us() > episode.first_unix_us();
    over = std::max(over, ended ? std::min(episode.end_unix_us() - 1, latest) : latest);
    if (episode.finding().verdict() == v1::UNHEALTHY) unhealthy.back() = true;
  }
  offender->set_incidents(unhealthy.size());
  offender->set_unhealthy_incidents(std::ranges::count(unhealthy, true));
}

v1::Offender Tally(std::vector<Offence> offences) {
  std::ranges::stable_sort(offences, {}, [](auto& one) { return one.episode->first_unix_us(); });
  v1::Offender offender;
  CountIncidents(offences, &offender);
  std::set<int64_t> drains;
  std::set<absl::string_view> jobs;
  std::map<absl::string_view, std::pair<v1::Verdict, int>> codes;
  for (const auto& [node, episode] : offences) {
    drains.insert_range(episode->drains_unix_us());
    jobs.insert_range(episode->failed_jobs());
    auto& [verdict, count] = codes[episode->finding().code()];
    verdict = std::max(verdict, episode->finding().verdict());
    ++count;
    offender.set_last_unix_us(std::max(offender.last_unix_us(), episode->last_unix_us()));
    if (!std::ranges::contains(offender.failed_on(), *node)) offender.add_failed_on(*node);
  }
  offender.set_drains(drains.size());
  offender.set_failed_jobs(jobs.size());
  for (const auto& [code, weight] : codes) offender.add_codes(std::string(code));
  std::stable_sort(offender.mutable_codes()->begin(), offender.mutable_codes()->end(),
                   [&](const auto& a, const auto& b) { return codes[a] > codes[b]; });
  return offender;
}

void AddWorst(std::vector<v1::Offender> offenders, uint32_t limit, v1::OffendersAnswer* answer) {
  const auto weight = [](const v1::Offender& one) {
    return std::tuple(one.unhealthy_incidents(), one.drains(), one.failed_jobs(), one.incidents());
  };
  std::ranges::sort(offenders, [&](const v1::Offender& a, const v1::Offender& b) {
    if (weight(a) != weight(b)) return weight(a) > weight(b);
    if (a.node() != b.node()) return NaturalLess(a.node(), b.node());
    return std::tie(a.device(), a.uuid()) < std::tie(b.device(), b.uuid());
  });
  if (limit > 0 && offenders.size() > limit) {
    answer->set_left_out(answer->left_out() + offenders.size() - limit);
    offenders.resize(limit);
  }
  for (v1::Offender& offender : offenders) *answer->add_offenders() = std::move(offender);
}

}  // namespace

v1::OffendersAnswer RankOffenders(const AnalysisIndex& index, const v1::OffendersQuery& query,
                                  const NodeFilter& filter) {
  Period period;
  if (query.has_since_unix_us()) period.since = query.since_unix_us();
  std::vector<v1::Offender> nodes, gpus;
  absl::flat_hash_map<absl::string_view, std::vector<Offence>> by_gpu;
  for (const auto& [name, node] : index.nodes()) {
    std::vector<Offence> offences;
    for (const v1::Episode& episode : node.faults()) {
      if (episode.last_unix_us() < period.since && episode.end_unix_us() != 0) continue;
      const std::string& uuid = episode.finding().uuid();
      if (!uuid.empty()) by_gpu[uuid].emplace_back(&name, &episode);
      if (episode.arrival_unix_us() > node.forgotten_unix_us()) {
        offences.emplace_back(&name, &episode);
      }
    }
    if (offences.empty() || !filter.Passes(name)) continue;
    v1::Offender& offender = nodes.emplace_back(Tally(std::move(offences)));
    offender.set_kind("node");
    offender.set_node(name);
    offender.clear_failed_on();
    offender.set_drains(std::max<uint32_t>(
        offender.drains(), std::ranges::count_if(node.drains_unix_us(), [&](int64_t time) {
          return period.Holds(time);
        })));
  }
  for (auto& [uuid, offences] : by_gpu) {
    const auto known = index.gpus().find(uuid);
    if (known == index.gpus().end()) continue;
    const v1::GpuHistory& history = known->second;
    if (!filter.Passes(history.node()) &&
        std::ranges::none_of(offences, [&](auto& one) { return filter.Passes(*one.node); })) {
      continue;
    }
    v1::Offender& offender = gpus.emplace_back(Tally(std::move(offences)));
    offender.set_kind("gpu");
    offender.set_node(history.node());
    offender.set_device(history.device());
    offender.set_uuid(history.gpu().uuid());
    offender.set_serial(history.gpu().serial());
    offender.set_removed(history.removed());
  }
  v1::OffendersAnswer answer;
  AddWorst(std::move(nodes), query.limit(), &answer);
  AddWorst(std::move(gpus), query.limit(), &answer);
  return answer;
}

}  // namespace vitals
