#include "collector/analysis/blame.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>

#include "collector/analysis/causes.h"
#include "collector/analysis/episodes.h"
#include "collector/analysis/job_runs.h"
#include "collector/analysis/pulse.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr size_t kMostCluesOfANode = 16;
constexpr int kLeastNodesSharing = 3;

// How plainly a clue points at its node.
enum Weight { kNoWeight, kHint, kSlow, kUnfit, kGone, kBroken };

struct WeighedClue {
  v1::Clue clue;
  Weight weight;
};

struct Candidate {
  Weight weight() const { return clues.empty() ? kNoWeight : clues.front().weight; }

  absl::string_view name;
  const v1::Stay* stay;
  const v1::NodeHistory* history;
  std::vector<WeighedClue> clues;
  v1::BlamedNode::Status status = v1::BlamedNode::CLEAR;
};

bool IsImportedLine(const v1::Finding& finding) { return finding.imported() && IsLogged(finding); }

// A node that was started for the job first tells of that in its prolog.
bool PrecedesProlog(const v1::Episode& silence, int64_t over, const v1::Stay& stay) {
  const int64_t start = stay.start_unix_us();
  // A report that was begun just before the prolog may have been the node's last.
  return silence.first_unix_us() < start - (over < start + kMinuteUs ? 0 : kMinuteUs);
}

Weight WeighSilence(const v1::Episode& episode, const v1::Stay& stay, int64_t jobs_end) {
  // An idle node may be rebooted or powered down at once.
  if (HasToldEnd(stay) && episode.first_unix_us() >= stay.end_unix_us()) return kNoWeight;
  const bool came_back = episode.end_unix_us() != 0 && episode.end_unix_us() < jobs_end;
  return came_back && episode.finding().code() != kRebooted ? kHint : kGone;
}

Weight Weigh(const v1::Clue& clue, const v1::Episode& episode, const v1::Stay& stay,
             const v1::BlameAnswer& answer) {
  const v1::Finding& finding = episode.finding();
  const bool running = answer.state() == v1::BlameAnswer::RUNNING;
  if (clue.other_gpu() || clue.cause() == v1::Clue::APPLICATION) return kNoWeight;
  if (clue.cause() == v1::Clue::SILENCE) {
    return WeighSilence(episode, stay, answer.until_unix_us() - kAfterJobsEndUs);
  }
  if (IsImportedLine(finding) && clue.time_unix_us() > answer.until_unix_us()) return kNoWeight;
  if (clue.verdict() == v1::UNHEALTHY) {
    return clue.cause() == v1::Clue::HARDWARE && !clue.earlier() ? kBroken : kUnfit;
  }
  if (clue.cause() == v1::Clue::SYSTEM) return finding.escalates() ? kHint : kNoWeight;
  return running || !clue.earlier() ? kHint : kNoWeight;
}

// A node whose epilog came late, or whose clock is wrong, has a second window around its own end.
struct Windows {
  bool Holds(int64_t time) const { return job.Holds(time) || (own && own->Holds(time)); }

  Period job;
  std::optional<Period> own;
};

std::optional<v1::Clue> ClueOf(const v1::Episode& episode, const v1::Stay& stay,
                               const std::string& job, const Windows& windows) {
  const v1::Finding& finding = episode.finding();
  const int64_t over = episode.end_unix_us() == 0 ? Period().until : episode.end_unix_us();
  const bool began = windows.Holds(episode.worst_unix_us());
  const bool recurred = IsLogged(finding) && windows.Holds(episode.last_unix_us());
  // A log with no dates is dated by its import, which may be well after what it tells of.
  const bool told_late =
      IsImportedLine(finding) && finding.verdict() == v1::UNHEALTHY &&
      Period{windows.job.until, windows.job.until + kDayUs}.Holds(episode.first_unix_us());
  if (!began && !recurred && !told_late && !windows.job.Meets(episode.first_unix_us(), over)) {
    return {};
  }
  if (over < stay.start_unix_us()) return {};
  // A node with no daemon may have rebooted at any time before its next report.
  if (finding.code() == kRebooted && HasToldEnd(stay) && !windows.Holds(over)) return {};
  v1::Clue clue;
  clue.set_cause(CauseOf(finding));
  if (clue.cause() == v1::Clue::SILENCE && PrecedesProlog(episode, over, stay)) return {};
  if (clue.cause() == v1::Clue::APPLICATION && !finding.job().empty() && finding.job() != job) {
    return {};
  }
  // It may have worsened only after the window.
  const bool later = !began && !told_late && episode.worst_unix_us() >= windows.job.until;
  clue.set_code(finding.code());
  clue.set_verdict(later ? std::min(finding.verdict(), v1::DEGRADED) : finding.verdict());
  clue.set_device(finding.device());
  clue.set_uuid(finding.uuid());
  clue.set_time_unix_us(!began && recurred ? episode.last_unix_us()
                        : later            ? episode.first_unix_us()
                                           : episode.worst_unix_us());
  clue.set_message(finding.message());
  clue.set_earlier(!told_late && !windows.Holds(clue.time_unix_us()));
  clue.set_other_gpu(!MayHaveUsed(stay, episode));
  return clue;
}

void FindClues(const v1::BlameAnswer& answer, bool own_window, Candidate* node) {
  const v1::Stay& stay = *node->stay;
  Windows windows = {{answer.since_unix_us(), answer.until_unix_us() + 1}};
  if (own_window && HasToldEnd(stay)) windows.own = Period::AroundJobsEnd(stay.end_unix_us());
  const bool running = answer.state() == v1::BlameAnswer::RUNNING;
  for (const auto* episodes : {&node->history->faults(), &node->history->notes()}) {
    for (const v1::Episode& episode : *episodes) {
      if (std::optional<v1::Clue> clue = ClueOf(episode, stay, answer.job(), windows)) {
        const Weight weight = Weigh(*clue, episode, stay, answer);
        node->clues.emplace_back(*std::move(clue), weight);
      }
    }
  }
  // Its prolog alone says nothing of how a job ended.
  const bool ended = !running && answer.state() != v1::BlameAnswer::LAST_SEEN;
  if (ended && stay.start_unix_us() != 0) {
    windows.job.since =
        std::max(answer.end_unix_us() - kMinuteUs, stay.start_unix_us() + kMinuteUs);
  }
  if (!HasToldEnd(stay) && !WasHeard(*node->history, windows.job)) {
    node->status = v1::BlamedNode::MISSING_DATA;
  }
}

void CompareSpeeds(std::vector<Candidate>& nodes, v1::BlameAnswer* answer) {
  std::map<absl::string_view, std::vector<const v1::Stay*>> by_hardware;
  absl::flat_hash_map<const v1::Stay*, Candidate*> owners;
  for (Candidate& node : nodes) {
    if (node.stay->pulses().empty()) continue;
    by_hardware[node.history->hardware()].push_back(node.stay);
    owners[node.stay] = &node;
  }
  std::set<std::string> compared;
  for (const auto& [hardware, stays] : by_hardware) {
    for (Straggler& straggler : FindStragglers(stays, &compared)) {
      // Of two nodes, the one that draws less may only be waiting for the other.
      const bool may_wait = stays.size() == 2 && straggler.clue.code() == "power-low";
      owners[straggler.stay]->clues.emplace_back(std::move(straggler.clue),
                                                 may_wait ? kHint : kSlow);
    }
  }
  answer->mutable_compared()->Add(compared.begin(), compared.end());
}

// What most of the nodes had at once, such as a file server's outage, is no one node's doing.
void DiscountShared(std::vector<Candidate>& nodes) {
  absl::flat_hash_map<std::string, int> counts;
  for (const Candidate& node : nodes) {
    absl::flat_hash_set<absl::string_view> codes;
    for (const WeighedClue& one : node.clues) {
      if (codes.insert(one.clue.code()).second) ++counts[one.clue.code()];
    }
  }
  for (Candidate& node : nodes) {
    for (auto& [clue, weight] : node.clues) {
      const int count = counts[clue.code()];
      if (count < kLeastNodesSharing || 2 * count <= std::ssize(nodes)) continue;
      clue.set_shared(true);
      // Nodes that all went on to their epilogs were only cut off from the collector.
      if (weight != kBroken && (weight != kGone || HasToldEnd(*node.stay))) weight = kNoWeight;
    }
  }
}

void RankCandidates(std::vector<Candidate>& nodes) {
  Weight greatest = kNoWeight;
  for (Candidate& node : nodes) {
    std::ranges::stable_sort(node.clues, {}, [](const WeighedClue& one) {
      return std::pair(-one.weight, one.clue.time_unix_us());
    });
    greatest = std::max(greatest, node.weight());
  }
  for (Candidate& node : nodes) {
    // In a large job some node always has a hint, so hints count only if there is nothing better.
    if (node.weight() > kHint || (node.weight() == kHint && greatest == kHint)) {
      node.status = v1::BlamedNode::SUSPECT;
    } else if (node.status == v1::BlamedNode::CLEAR && !node.clues.empty()) {
      node.status = v1::BlamedNode::NOTED;
    }
  }
  // Of two like faults the first is the likelier cause.
  const auto rank = [](const Candidate& node) {
    const bool timed = node.status == v1::BlamedNode::SUSPECT && node.weight() != kSlow;
    const auto slow = std::ranges::count(node.clues, kSlow, &WeighedClue::weight);
    return std::tuple(node.status, -node.weight(),
                      timed ? node.clues.front().clue.time_unix_us() : 0, -slow);
  };
  std::ranges::sort(nodes, [&](const Candidate& a, const Candidate& b) {
    return rank(a) != rank(b) ? rank(a) < rank(b) : NaturalLess(a.name, b.name);
  });
}

std::vector<Candidate> CandidatesOf(const AnalysisIndex& index, const JobRun& run,
                                    const std::vector<std::string>& listed) {
  absl::flat_hash_map<absl::string_view, const v1::Stay*> stays;
  for (const std::string& name : listed) stays[name] = &v1::Stay::default_instance();
  for (const v1::Stay* stay : run) {
    if (listed.empty() || stays.contains(stay->node())) stays[stay->node()] = stay;
  }
  std::vector<Candidate> nodes;
  for (const auto& [name, stay] : stays) nodes.emplace_back(name, stay, &index.Node(name));
  return nodes;
}

}  // namespace

absl::StatusOr<v1::BlameAnswer> BlameJob(const AnalysisIndex& index, const v1::BlameQuery& query,
                                         int64_t now_unix_us) {
  if (query.job().empty()) return absl::InvalidArgumentError("the job has no id");
  ASSIGN_OR_RETURN(const std::vector<std::string> listed, ExpandHostList(query.nodes()));
  std::vector<JobRun> runs = RunsOfJob(index, query.job());
  if (runs.empty() && (listed.empty() || !query.has_end_unix_us())) {
    return absl::NotFoundError(
        absl::StrCat("no node has told of job ", Excerpt(query.job()),
                     "; give its --nodes and when it --ended, as sacct shows them"));
  }
  if (runs.empty()) runs.emplace_back();
  if (query.run() > runs.size()) {
    return absl::NotFoundError(
        absl::StrCat("job ", Excerpt(query.job()), " has only ", Counted(runs.size(), "run")));
  }
  v1::BlameAnswer answer;
  answer.set_job(query.job());
  answer.set_runs(runs.size());
  answer.set_run(query.run() == 0 ? runs.size() : query.run());
  const JobRun& run = runs[answer.run() - 1];
  if (query.has_end_unix_us()) {
    answer.set_state(v1::BlameAnswer::ENDED);
    answer.set_end_unix_us(BoundedTime(query.end_unix_us()));
  } else {
    DescribeRun(index, run, &answer);
  }
  const bool running = answer.state() == v1::BlameAnswer::RUNNING;
  const int64_t end = running ? now_unix_us : answer.end_unix_us();
  answer.set_since_unix_us(query.has_since_unix_us() ? query.since_unix_us()
                                                     : end - kBeforeJobsEndUs);
  answer.set_until_unix_us(end + kAfterJobsEndUs);
  if (answer.since_unix_us() > answer.until_unix_us()) {
    return absl::InvalidArgumentError("--since is after the job's end");
  }

  std::vector<Candidate> nodes = CandidatesOf(index, run, listed);
  for (Candidate& node : nodes) FindClues(answer, !query.has_end_unix_us(), &node);
  if (running || answer.state() == v1::BlameAnswer::LAST_SEEN) CompareSpeeds(nodes, &answer);
  DiscountShared(nodes);
  RankCandidates(nodes);
  for (Candidate& node : nodes) {
    v1::BlamedNode& row = *answer.add_nodes();
    row.set_node(std::string(node.name));
    row.set_status(node.status);
    for (WeighedClue& one : node.clues | std::views::take(kMostCluesOfANode)) {
      *row.add_clues() = std::move(one.clue);
    }
  }
  return answer;
}

}  // namespace vitals
