#include "collector/analysis/episodes.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "checks/report/standing.h"
#include "collector/analysis/causes.h"
#include "collector/analysis/times.h"
#include "common/text.h"

namespace vitals {
namespace {

using Episodes = google::protobuf::RepeatedPtrField<v1::Episode>;

constexpr int kMostFaults = 200;
constexpr int kMostNotes = 64;
constexpr int kMostDrainsKept = 500;
constexpr int kMostFailuresKept = 16;
constexpr int kMostOfOneEpisode = 100;  // Drains, and failed jobs.
constexpr size_t kMostFindingBytes = 8192;
constexpr size_t kEvidenceLineOverheadBytes = 3;
constexpr int64_t kNoteLifeUs = 30 * kDayUs;
constexpr int64_t kDegradedLifeUs = 400 * kDayUs;
constexpr int64_t kUnhealthyLifeUs = 5 * 365 * kDayUs;

bool Stands(const v1::Episode& episode) { return episode.end_unix_us() == 0; }

// Whether a sighting of the same finding is part of this episode.
bool BelongsTo(const SeenFinding& sighting, const v1::Episode& episode) {
  const v1::Finding& seen = sighting.finding;
  const v1::Finding& kept = episode.finding();
  const int64_t time = sighting.time_unix_us;
  const auto within = [&](int64_t slack) {
    return time >= episode.first_unix_us() - slack && time <= episode.last_unix_us() + slack;
  };
  if (IsReplacement(kept.uuid(), seen.uuid())) return false;
  if (seen.verdict() == v1::HEALTHY) return seen.job() == kept.job() && within(kMinuteUs);
  if (seen.imported() && within(0)) return true;
  if (!Stands(episode)) return false;
  // Nothing ends what an imported log told of, so only time can part two faults. A log that has no
  // dates is dated by its import, and may be imported again.
  if (seen.imported() && IsLogged(seen)) {
    const bool undated = std::abs(time - sighting.arrival_unix_us) < kMinuteUs;
    return within(kHourUs) || (undated && std::ranges::equal(seen.evidence(), kept.evidence()));
  }
  return seen.verdict() >= kept.verdict();
}

void Keep(const v1::Finding& finding, v1::Episode* episode) {
  v1::Finding kept = finding;
  kept.DiscardUnknownFields();
  kept.clear_carried();
  kept.clear_yardsticks();
  kept.clear_boot_id();
  kept.clear_evidence();
  if (finding.verdict() == v1::HEALTHY) kept.clear_action();
  for (std::string* text : {kept.mutable_message(), kept.mutable_action(), kept.mutable_device(),
                            kept.mutable_device_key(), kept.mutable_uuid(), kept.mutable_job()}) {
    if (text->size() > kMostFindingBytes) *text = Excerpt(*text);
  }
  size_t bytes = kept.ByteSizeLong();
  for (const std::string& line : finding.evidence()) {
    bytes += line.size() + kEvidenceLineOverheadBytes;
    // A note's message quotes its first line.
    if (finding.verdict() == v1::HEALTHY || bytes > kMostFindingBytes) break;
    kept.add_evidence(line);
  }
  *episode->mutable_finding() = v1::Finding(kept);  // What is only cleared keeps its memory.
}

void Extend(const SeenFinding& sighting, v1::Episode* episode) {
  const v1::Finding& seen = sighting.finding;
  const v1::Finding& kept = episode->finding();
  const int64_t time = sighting.time_unix_us;
  if (seen.carried()) return;
  if (seen.verdict() > kept.verdict()) episode->set_worst_unix_us(time);
  if (seen.imported() && kept.imported() && time < episode->first_unix_us()) {
    episode->set_first_unix_us(time);
    episode->set_worst_unix_us(time);
  }
  episode->set_last_unix_us(std::max(episode->last_unix_us(), time));
  if (std::pair(seen.verdict(), seen.count()) > std::pair(kept.verdict(), kept.count())) {
    const std::string uuid = kept.uuid();
    Keep(seen, episode);
    if (!uuid.empty()) episode->mutable_finding()->set_uuid(uuid);
  }
}

void Charge(const v1::Stay& failed, v1::Episode* episode) {
  const Period window = Period::AroundJobsEnd(failed.end_unix_us());
  const bool over_before = !Stands(*episode) && episode->end_unix_us() < failed.start_unix_us();
  if (window.Holds(episode->worst_unix_us()) && !over_before && MayHaveUsed(failed, *episode) &&
      episode->failed_jobs_size() < kMostOfOneEpisode &&
      !std::ranges::contains(episode->failed_jobs(), failed.job())) {
    episode->add_failed_jobs(failed.job());
  }
}

void Trim(int most, int64_t now_unix_us, int64_t lesser_life_us, Episodes* episodes) {
  const auto grave = [](const v1::Episode& episode) {
    return episode.finding().verdict() == v1::UNHEALTHY;
  };
  const auto expired = [&](const v1::Episode& episode) {
    return !Stands(episode) && now_unix_us - episode.arrival_unix_us() >
                                   (grave(episode) ? kUnhealthyLifeUs : lesser_life_us);
  };
  episodes->erase(std::remove_if(episodes->begin(), episodes->end(), expired), episodes->end());
  while (episodes->size() > most) {
    episodes->erase(std::min_element(episodes->begin(), episodes->end(), [&](auto& a, auto& b) {
      return std::tuple(Stands(a), grave(a), a.last_unix_us()) <
             std::tuple(Stands(b), grave(b), b.last_unix_us());
    }));
  }
}

}  // namespace

v1::Episode* NoteSighting(const SeenFinding& sighting, v1::NodeHistory* node) {
  const v1::Finding& finding = sighting.finding;
  const int64_t time = sighting.time_unix_us;
  if (!IsWorthNoting(finding)) return nullptr;
  Episodes& episodes = IsOffence(finding) ? *node->mutable_faults() : *node->mutable_notes();
  bool stands = finding.verdict() != v1::HEALTHY &&
                (sighting.is_news || (!finding.imported() && !finding.carried()));
  for (v1::Episode& episode : episodes | std::views::reverse) {
    if (!SameFinding(episode.finding(), finding)) continue;
    if (BelongsTo(sighting, episode)) {
      Extend(sighting, &episode);
      return nullptr;
    }
    stands |= Stands(episode) && time > episode.last_unix_us();
  }
  if (finding.carried() && !sighting.is_news) return nullptr;
  if (stands) EndEpisode(finding, time, node);
  v1::Episode& episode = *episodes.Add();
  Keep(finding, &episode);
  episode.set_first_unix_us(time);
  episode.set_worst_unix_us(time);
  episode.set_last_unix_us(time);
  episode.set_arrival_unix_us(sighting.arrival_unix_us);
  if (!stands) episode.set_end_unix_us(time);
  return &episode;
}

void EndEpisode(const v1::Finding& finding, int64_t time_unix_us, v1::NodeHistory* node) {
  for (Episodes* episodes : {node->mutable_faults(), node->mutable_notes()}) {
    for (v1::Episode& episode : *episodes) {
      if (Stands(episode) && SameFinding(episode.finding(), finding)) {
        episode.set_end_unix_us(std::max(time_unix_us, episode.last_unix_us()));
      }
    }
  }
}

void NoteDrain(int64_t time_unix_us, v1::NodeHistory* node) {
  auto& drains = *node->mutable_drains_unix_us();
  if (drains.size() >= kMostDrainsKept) drains.erase(drains.begin());
  drains.Add(time_unix_us);
  for (v1::Episode& episode : *node->mutable_faults()) {
    if (Stands(episode) && episode.finding().verdict() == v1::UNHEALTHY &&
        !episode.finding().imported() && episode.drains_unix_us_size() < kMostOfOneEpisode) {
      episode.add_drains_unix_us(time_unix_us);
    }
  }
}

bool MayHaveUsed(const v1::Stay& stay, const v1::Episode& episode) {
  return stay.gpu_minors().empty() || !episode.has_gpu_minor() ||
         std::ranges::contains(stay.gpu_minors(), episode.gpu_minor());
}

void NoteFailedJob(const v1::Stay& stay, v1::NodeHistory* node) {
  for (v1::Episode& episode : *node->mutable_faults()) Charge(stay, &episode);
  auto& failures = *node->mutable_failures();
  while (!failures.empty() && (failures.size() >= kMostFailuresKept ||
                               failures[0].end_unix_us() < stay.end_unix_us() - kAfterJobsEndUs)) {
    failures.DeleteSubrange(0, 1);
  }
  failures.Add()->CopyFrom(stay);
  failures.rbegin()->clear_unmarked_phases();
}

void ChargeFailedJobs(const v1::NodeHistory& node, v1::Episode* episode) {
  for (const v1::Stay& failed : node.failures()) Charge(failed, episode);
}

void TrimEpisodes(int64_t now_unix_us, v1::NodeHistory* node) {
  Trim(kMostFaults, now_unix_us, kDegradedLifeUs, node->mutable_faults());
  Trim(kMostNotes, now_unix_us, kNoteLifeUs, node->mutable_notes());
}

}  // namespace vitals
