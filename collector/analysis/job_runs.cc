#include "collector/analysis/job_runs.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "collector/analysis/causes.h"

namespace vitals {
namespace {

// More than the nodes' clocks differ by, and less than Slurm waits before it starts a job again.
constexpr int64_t kLeastRequeueUs = kMinuteUs;

bool IsSilentNow(const v1::NodeHistory& node) {
  return std::ranges::any_of(node.notes(), [](const v1::Episode& episode) {
    return episode.end_unix_us() == 0 && CauseOf(episode.finding()) == v1::Clue::SILENCE;
  });
}

}  // namespace

bool HasToldEnd(const v1::Stay& stay) { return stay.end_unix_us() != 0 && !stay.missed_epilog(); }

std::vector<JobRun> RunsOfJob(const AnalysisIndex& index, const std::string& job) {
  std::vector<JobRun> runs;
  const auto found = index.jobs().jobs().find(job);
  if (found == index.jobs().jobs().end()) return runs;
  JobRun stays;
  for (const auto& stay : found->second) stays.push_back(stay.get());
  std::ranges::stable_sort(stays, {}, [](const v1::Stay* stay) {
    return stay->start_unix_us() != 0 ? stay->start_unix_us() : stay->first_unix_us();
  });
  absl::flat_hash_set<absl::string_view> nodes;
  int64_t over = 0;
  for (const v1::Stay* stay : stays) {
    if (runs.empty() || nodes.contains(stay->node()) || stay->start_unix_us() > over) {
      runs.emplace_back();
      nodes.clear();
      over = Period().until;
    }
    runs.back().push_back(stay);
    nodes.insert(stay->node());
    if (HasToldEnd(*stay)) over = std::min(over, stay->end_unix_us() + kLeastRequeueUs);
  }
  return runs;
}

void DescribeRun(const AnalysisIndex& index, const JobRun& run, v1::BlameAnswer* answer) {
  std::vector<int64_t> ends;
  std::vector<int64_t> still_heard;
  int64_t last_seen = 0;
  for (const v1::Stay* stay : run) {
    const v1::NodeHistory& node = index.Node(stay->node());
    if (HasToldEnd(*stay)) ends.push_back(stay->end_unix_us());
    if (stay->running() && !IsSilentNow(node)) still_heard.push_back(node.last_live_unix_us());
    last_seen = std::max({last_seen, stay->last_unix_us(), stay->end_unix_us(),
                          stay->running() ? node.last_live_unix_us() : 0});
  }
  if (ends.empty()) {
    answer->set_state(still_heard.empty() ? v1::BlameAnswer::LAST_SEEN : v1::BlameAnswer::RUNNING);
    if (still_heard.empty()) answer->set_end_unix_us(last_seen);
    return;
  }
  // The median, since one node's epilog may be late or its clock wrong.
  std::ranges::sort(ends);
  const int64_t end = ends[(ends.size() - 1) / 2];
  // A job that has given up a few of its nodes goes on.
  if (std::ranges::count_if(still_heard, [&](int64_t time) {
        return time > end + kAfterJobsEndUs;
      }) > std::ssize(ends)) {
    return answer->set_state(v1::BlameAnswer::RUNNING);
  }
  answer->set_state(std::ranges::any_of(run, &v1::Stay::failed) ? v1::BlameAnswer::FAILED
                                                                : v1::BlameAnswer::ENDED);
  answer->set_end_unix_us(end);
}

}  // namespace vitals
