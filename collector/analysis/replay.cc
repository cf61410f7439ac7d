#include "collector/analysis/replay.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <set>

#include "checks/check.h"
#include "checks/drain/proof.h"
#include "checks/fabric/codes.h"
#include "checks/gpu/bus.h"
#include "checks/host/codes.h"
#include "checks/judge.h"
#include "checks/report/categories.h"
#include "collector/fleet/changes.h"
#include "collector/policy_limit.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

// With no times given: some seconds' work, and over a round of the largest fleet.
constexpr int64_t kRecentEntries = 100'000;

void DropFindings(Findings* findings, absl::FunctionRef<bool(const v1::Finding&)> matches) {
  findings->erase(std::remove_if(findings->begin(), findings->end(), matches), findings->end());
}

const v1::Finding* FindSame(const Findings& findings, const v1::Finding& finding) {
  const auto found =
      std::ranges::find_if(findings, std::bind_front(SameFinding, std::cref(finding)));
  return found == findings.end() ? nullptr : &*found;
}

bool Ran(const v1::Report& report, const std::string& check) {
  return std::ranges::contains(report.checks(), check, &v1::CheckRun::name);
}

bool IsConfigured(const v1::Config& config, const std::string& check) {
  return !std::ranges::contains(config.checks().disabled(), check) &&
         (FindCheck(check) != nullptr ||
          std::ranges::contains(config.site(), check, &v1::SiteCheckConfig::name));
}

// A probe skips hardware that is absent unless the policy expects it. Makes the records what they
// would have been under this one. Returns false if they cannot tell.
bool ExpectHardware(const v1::Config& config, v1::Report* report) {
  bool known = true;
  for (v1::CheckRun& run : *report->mutable_checks()) {
    const auto lacked = [&](absl::string_view check, absl::string_view what) {
      return run.name() == check && run.state() == v1::CheckRun::SKIPPED &&
             absl::StrContains(run.reason(), what);
    };
    const v1::GpuQuery::Outcome outcome = report->gpu_query().outcome();
    const bool looked_in_vain =
        run.name() == "gpu" && !report->gpu_query().expected() &&
        (outcome == v1::GpuQuery::NOT_INSTALLED || outcome == v1::GpuQuery::NO_DRIVER ||
         outcome == v1::GpuQuery::NO_DEVICES) &&
        std::ranges::none_of(report->bus_gpus(),
                             [&](auto& gpu) { return IsOurs(gpu, config.gpu().ignore()); });
    if (config.expect().gpus() > 0 ? lacked("gpu", "no NVIDIA GPU")
                                   : looked_in_vain && run.state() == v1::CheckRun::ERROR) {
      report->mutable_gpu_query()->set_outcome(v1::GpuQuery::NO_DEVICES);
      run.set_state(v1::CheckRun::RAN);
    } else if (lacked("infiniband", "no RDMA adapter") && !config.infiniband().port().empty()) {
      report->mutable_infiniband();
      run.set_state(v1::CheckRun::RAN);
    } else if (run.name() == "infiniband" && config.infiniband().port().empty() &&
               report->infiniband().ports().empty() &&
               std::ranges::contains(report->findings(), FabricCode("ib-port-missing").name,
                                     &v1::Finding::code)) {
      run.set_state(v1::CheckRun::SKIPPED);
    } else if (lacked("nvlink", "no NVLink") && !config.nvlink().links().empty()) {
      known = false;
    }
  }
  return known;
}

// A live report says what stood before it, which mends the gaps in what was read. Where the two
// policies agree on a finding, both take the node's word.
void CloseGaps(const v1::Report& report, Findings* actual, Findings* replayed) {
  Findings stood = report.earlier().standing();
  for (const v1::Finding& finding : report.findings()) {
    if (finding.carried() && !Ran(report, finding.check())) *stood.Add() = finding;
  }
  const auto ended = [&](const v1::Finding& finding) {
    return !finding.imported() && (!report.partial() || Ran(report, finding.check())) &&
           FindSame(stood, finding) == nullptr;
  };
  DropFindings(replayed,
               [&](auto& finding) { return ended(finding) && FindSame(*actual, finding); });
  DropFindings(actual, ended);
  for (const v1::Finding& finding : stood) {
    const v1::Finding* known = FindSame(*actual, finding);
    const v1::Finding* twin = FindSame(*replayed, finding);
    const bool agreed =
        known == nullptr ? twin == nullptr : twin != nullptr && twin->verdict() == known->verdict();
    if (known == nullptr) *actual->Add() = finding;
    if (!agreed) continue;
    DropFindings(replayed, std::bind_front(SameFinding, std::cref(finding)));
    *replayed->Add() = finding;
  }
}

// Drains are not replayed, so neither are the findings that describe them.
void Follow(const v1::Report& report, const Outline& outline, Arrival arrival,
            v1::NodeState* state) {
  v1::Report head;
  head.set_time_unix_us(report.time_unix_us());
  head.set_clear_position(report.clear_position());
  *head.mutable_cleared() = report.cleared();
  *head.mutable_findings() = report.findings();
  ApplyToNode(outline, head, [&] { return report; }, arrival, state);
  DropFindings(state->mutable_standing(), [](auto& one) { return one.check() == kHoldCheck; });
}

v1::NodeSummary VerdictOf(const v1::NodeState& state) {
  v1::NodeSummary summary;
  *summary.mutable_findings() = state.standing();
  summary.set_verdict(state.checked() || !state.standing().empty() ? WorstVerdict(state.standing())
                                                                   : v1::UNKNOWN);
  return summary;
}

// The entries that each node's present verdict and newest figures rest on.
absl::StatusOr<std::set<int64_t>> KeyPositions(const Core& core, IndexFollower& follower,
                                               const NodeFilter& filter, StillWanted wanted) {
  std::vector<std::string> names;
  std::set<int64_t> positions;
  RETURN_IF_ERROR(follower.Read(wanted, [&](const AnalysisIndex& index) {
    for (const auto& [name, node] : index.nodes()) {
      if (!filter.Passes(name) || !WasHeard(node, {.since = node.forgotten_unix_us()})) continue;
      names.push_back(name);
      positions.insert(node.host_position());
    }
  }));
  for (const std::string& name : names) {
    core.fleet.Visit(name, [&](const v1::NodeState& state) {
      for (const v1::NodeState::Holder& holder : state.holders()) {
        if (holder.category() != kUtilization.name) positions.insert(holder.position());
      }
      for (const auto& [id, grounds] : state.grounds()) {
        positions.insert({grounds.first_position(), grounds.last_position()});
      }
    });
  }
  positions.erase(0);
  return positions;
}

}  // namespace

const v1::Config* Replayer::ConfigOf(const std::string& node) {
  v1::Config config = configs_.For(node);
  std::string bytes = StableBytes(config);
  return &distinct_configs_.try_emplace(std::move(bytes), std::move(config)).first->second;
}

void Replayer::JudgeAgain(v1::Report* report, Node* node) {
  const v1::Config& config = *node->config;
  const Findings stated = report->findings();
  v1::History history;  // An import is judged with none.
  if (report->origin() != v1::Report::IMPORT) {
    auto& checks = *report->mutable_checks();
    checks.erase(std::remove_if(checks.begin(), checks.end(),
                                [&](auto& run) { return !IsConfigured(config, run.name()); }),
                 checks.end());
    node->unexamined |= !ExpectHardware(config, report);
    DropFindings(node->replayed.mutable_standing(),
                 [&](auto& one) { return !one.imported() && !IsConfigured(config, one.check()); });
    history.mutable_counters()->swap(*report->mutable_earlier()->mutable_counters());
    *history.mutable_standing() = node->replayed.standing();
    DropFindings(history.mutable_standing(), &v1::Finding::imported);
  }
  Judge(config, &history, report);

  // The node would have read what the policy names, so its absence here is no finding.
  DropFindings(report->mutable_findings(), [&](const v1::Finding& finding) {
    const bool unread =
        finding.code() == HostCode("host-not-examined").name && !FindSame(stated, finding);
    node->unexamined |= unread;
    return unread;
  });
  // As on the node, a run that looked before a fault appeared does not clear it.
  for (const v1::Finding& finding : history.standing()) {
    const v1::Finding* kept = FindSame(stated, finding);
    if (kept != nullptr && kept->carried() && kept->boot_id() == report->boot_id() &&
        kept->first_uptime_seconds() > report->uptime_seconds() &&
        !FindSame(report->findings(), finding)) {
      *report->add_findings() = finding;
    }
  }
}

void Replayer::AddReport(v1::Report report, const Outline& outline, Arrival arrival) {
  Node& node = nodes_[report.node()];
  if (node.config == nullptr) node.config = ConfigOf(report.node());
  if (!RunsChecks(report.origin())) {
    DropFindings(report.mutable_findings(), [](auto&) { return true; });
    for (v1::NodeState* state : {&node.actual, &node.replayed}) {
      Follow(report, outline, arrival, state);
    }
  } else {
    ++reports_;
    if (report.origin() != v1::Report::IMPORT) {
      CloseGaps(report, node.actual.mutable_standing(), node.replayed.mutable_standing());
    }
    Follow(report, outline, arrival, &node.actual);
    JudgeAgain(&report, &node);
    Follow(report, Outline::Of(report), arrival, &node.replayed);
  }

  const v1::NodeSummary actual = VerdictOf(node.actual);
  const v1::NodeSummary replayed = VerdictOf(node.replayed);
  v1::ReplayChange& change = node.change;
  change.set_current(actual.verdict() != replayed.verdict());
  if (!change.current() || !RunsChecks(report.origin())) return;
  v1::Event difference = Difference(actual, replayed, arrival);
  change.set_verdict(actual.verdict());
  change.set_new_verdict(replayed.verdict());
  change.mutable_findings()->Swap(difference.mutable_findings());
  change.mutable_ended()->Swap(difference.mutable_ended());
  const int64_t time = report.time_unix_us();
  change.set_first_unix_us(change.reports() == 0 ? time : std::min(change.first_unix_us(), time));
  change.set_last_unix_us(std::max(change.last_unix_us(), time));
  change.set_reports(change.reports() + 1);
}

void Replayer::AddAction(const v1::Action& action, Arrival arrival) {
  const auto found = nodes_.find(action.node());
  if (found == nodes_.end()) return;
  if (action.kind() == v1::Action::FORGET) return nodes_.erase(found);
  if (action.kind() != v1::Action::CLEAR) return;
  Node& node = found->second;
  for (v1::NodeState* state : {&node.actual, &node.replayed}) ApplyToNode(action, arrival, state);
  node.change.set_current(VerdictOf(node.actual).verdict() != VerdictOf(node.replayed).verdict());
}

v1::ReplayAnswer Replayer::Answer() const {
  v1::ReplayAnswer answer;
  answer.set_reports(reports_);
  answer.set_nodes(nodes_.size());
  std::vector<std::string> unexamined;
  for (const auto& [name, node] : nodes_) {
    if (node.unexamined) unexamined.push_back(name);
    if (node.change.reports() > 0) (*answer.add_changes() = node.change).set_node(name);
  }
  std::sort(answer.mutable_changes()->pointer_begin(), answer.mutable_changes()->pointer_end(),
            [](auto* a, auto* b) { return NaturalLess(a->node(), b->node()); });
  answer.set_unexamined(CompressHostList(unexamined));
  return answer;
}

absl::StatusOr<v1::ReplayAnswer> ReplayLog(const Core& core, IndexFollower& follower,
                                           const v1::ReplayQuery& query, const NodeFilter& filter,
                                           StillWanted wanted) {
  if (query.policy().size() > kMaxPolicyBytes) {
    return absl::InvalidArgumentError("the policy is over " + FormatSize(kMaxPolicyBytes));
  }
  ASSIGN_OR_RETURN(v1::Config policy, ParseConfig(query.policy(), Excerpt(query.policy_name())));
  Replayer replayer(std::move(policy));
  const Period period = Period::Of(query);
  LogRange rest = {.through = core.fleet.latest().position,
                   .since_unix_us = period.since,
                   .until_unix_us = period.until};
  const bool recent_only =
      !query.has_since_unix_us() && !query.has_until_unix_us() && rest.through > kRecentEntries;
  std::vector<LogRange> ranges;
  if (recent_only) {
    rest.after = rest.through - kRecentEntries;
    ASSIGN_OR_RETURN(const auto positions, KeyPositions(core, follower, filter, wanted));
    for (const int64_t position : positions) {
      if (position <= rest.after) ranges.push_back({.after = position - 1, .through = position});
    }
  }
  ranges.push_back(rest);

  const auto add = [&](const LogEntry& entry, const std::shared_ptr<const Decoder>& decoder) {
    const Arrival arrival = {entry.position, entry.arrival_unix_us};
    if (entry.action) {
      replayer.AddAction(*entry.action, arrival);
    } else if (const v1::Report::Origin origin = decoder->outline.frame.origin();
               filter.Passes(entry.node) && (RunsChecks(origin) || origin == v1::Report::CLEAR)) {
      ASSIGN_OR_RETURN(v1::Report report, UnpackEntry(entry, *decoder));
      replayer.AddReport(std::move(report), decoder->outline, arrival);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ReadRanges(core.log, ranges, wanted, add));
  v1::ReplayAnswer answer = replayer.Answer();
  answer.set_recent_only(recent_only);
  return answer;
}

}  // namespace vitals
