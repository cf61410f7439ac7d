#include "collector/control/sweep.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <set>

#include "checks/report/codec.h"
#include "collector/fleet/changes.h"
#include "collector/fleet/imports.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

using Row = v1::NodeSummary;

// Above the quick checks' deadlines, and the sum of the deep ones'.
constexpr absl::Duration kQuickPatience = absl::Seconds(90);
constexpr absl::Duration kDeepPatience = absl::Minutes(30);
constexpr size_t kUsualDeepRuns = 64;
constexpr size_t kMostSweptNodes = 100000;
constexpr int kMostNamedChecks = 100;
constexpr absl::Duration kPageInterval = absl::Milliseconds(100);
constexpr size_t kSweepPageBytes = size_t{256} << 10;

absl::StatusOr<std::vector<std::string>> NodesToSweep(const v1::SweepQuery& query,
                                                      const Fleet& fleet, const Daemons& daemons) {
  ASSIGN_OR_RETURN(std::vector<std::string> nodes, ExpandHostList(query.nodes()));
  if (nodes.size() > kMostSweptNodes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a sweep names at most ", kMostSweptNodes, " nodes"));
  }
  if (query.nodes().empty()) {
    nodes = daemons.Nodes();
    fleet.ForEach([&](const v1::NodeState& state) { nodes.push_back(state.node()); });
  }
  if (nodes.empty()) return absl::NotFoundError("there is no node to sweep");
  absl::c_sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

std::string DigestOfRow(const Row& row) {
  std::set<std::string> findings;
  for (const v1::Finding& finding : row.findings()) {
    findings.insert(absl::StrCat(FindingId(finding), "\n", finding.verdict()));
  }
  return findings.empty() ? "" : Digest(absl::StrJoin(findings, "\n"));
}

// A node that was not checked is never shown as healthy.
void MarkRow(Row::SweepOutcome outcome, const std::string& why, Row* row) {
  Findings& findings = *row->mutable_findings();
  const auto add = [&](const Code& code) {
    const v1::Finding finding = OwnFinding(code, why, {});
    if (absl::c_none_of(findings, [&](const auto& other) { return SameFinding(other, finding); })) {
      *findings.Add() = finding;
    }
    SortWorstFirst(&findings);
  };
  if (outcome == Row::UNREACHABLE && !row->away().empty()) outcome = Row::AWAY;
  if (outcome == Row::AWAY) {
    findings.Clear();
  } else {
    row->clear_away();
  }
  if (outcome == Row::UNREACHABLE || outcome == Row::LATE) add(GeneralCode("node-silent"));
  if (outcome == Row::REFUSED) add(GeneralCode("check-error"));
  row->set_sweep(outcome);
  if (!findings.empty()) {
    row->set_verdict(WorstVerdict(findings));
  } else if (outcome != Row::CHECKED) {
    row->clear_verdict();
  } else if (row->verdict() != v1::HEALTHY) {
    *findings.Add() = OwnFinding(GeneralCode("nothing-ran"), "it answered with no report", {});
    row->set_verdict(v1::UNKNOWN);
  }
}

class Sweeper {
 public:
  using Send = absl::FunctionRef<absl::Status(const v1::SweepPage&)>;

  Sweeper(const v1::SweepQuery& query, std::vector<std::string> nodes, const Fleet& fleet,
          Daemons& daemons, absl::FunctionRef<void()> judge, Send send)
      : query_(query),
        nodes_(std::move(nodes)),
        fleet_(fleet),
        daemons_(daemons),
        judge_(judge),
        send_(send) {
    request_.set_deep(query.deep() || query.when_idle());
    request_.set_when_idle(query.when_idle());
    *request_.mutable_only() = query.only();
    const bool deep = request_.deep() || absl::c_any_of(query.only(), IsDeepCheck);
    parallel_ = query.parallel() > 0 ? query.parallel() : deep ? kUsualDeepRuns : nodes_.size();
    patience_ = deep ? kDeepPatience : kQuickPatience;
    if (query.timeout_ms() > 0) {
      patience_ = absl::Milliseconds(query.timeout_ms());
      end_ = BootClock() + patience_;
    }
    page_.set_total(nodes_.size());
    changes_.set_kind(v1::Action::SWEPT);
  }
  Sweeper(const Sweeper&) = delete;
  ~Sweeper() {
    for (const auto& [index, asked] : asked_) daemons_.Abandon(nodes_[index], asked.id);
  }

  // Gives the action that remembers what it showed.
  absl::StatusOr<v1::Action> Run() {
    RETURN_IF_ERROR(Flush());
    while (page_.done() < page_.total()) {
      RETURN_IF_ERROR(AskMore());
      RETURN_IF_ERROR(TakeAnswers());
      RETURN_IF_ERROR(GiveUpOnTheLate());
      if (BootClock() - sent_ >= kPageInterval) RETURN_IF_ERROR(Flush());
    }
    RETURN_IF_ERROR(Flush());
    return std::move(changes_);
  }

 private:
  struct Asked {
    uint64_t id;
    absl::Duration until;
  };
  using Answers = std::vector<std::pair<size_t, std::optional<v1::SweepAnswer>>>;

  // A node that Slurm has set aside is asked only by name.
  bool IsLeftAlone(const std::string& node) const {
    bool away = false;
    fleet_.Visit(node, [&](const v1::NodeState& state) { away = !state.away().empty(); });
    return away && query_.nodes().empty();
  }

  absl::Status AskMore() {
    for (; next_ < nodes_.size() && asked_.size() < parallel_; ++next_) {
      if (IsLeftAlone(nodes_[next_])) {
        RETURN_IF_ERROR(AddRow(next_, Row::AWAY, ""));
        continue;
      }
      if (BootClock() >= end_) {
        RETURN_IF_ERROR(AddRow(next_, Row::LATE, "the sweep ended before its turn"));
        continue;
      }
      const auto id = daemons_.Ask(nodes_[next_], request_, [this, index = next_](auto answer) {
        const std::lock_guard lock(mu_);
        answers_.emplace_back(index, std::move(answer));
        answered_.notify_one();
      });
      if (id) {
        asked_[next_] = {*id, std::min(end_, BootClock() + patience_)};
      } else {
        RETURN_IF_ERROR(AddRow(next_, Row::UNREACHABLE, "no daemon is connected"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status TakeAnswers() {
    std::unique_lock lock(mu_);
    answered_.wait_for(lock, absl::ToChronoMilliseconds(kPageInterval),
                       [&] { return !answers_.empty() || asked_.empty(); });
    const Answers answers = std::exchange(answers_, {});
    lock.unlock();
    if (!answers.empty()) judge_();
    for (const auto& [index, answer] : answers) {
      if (!asked_.contains(index)) continue;
      // Its callback may not have returned yet.
      daemons_.Abandon(nodes_[index], asked_.extract(index).mapped().id);
      RETURN_IF_ERROR(
          answer ? AddRow(index, OutcomeOf(*answer),
                          "its daemon refused the sweep: " + Excerpt(answer->reason(), 400))
                 : AddRow(index, Row::UNREACHABLE, "its daemon left during the sweep"));
    }
    return absl::OkStatus();
  }

  static Row::SweepOutcome OutcomeOf(const v1::SweepAnswer& answer) {
    return answer.outcome() == v1::SweepAnswer::DONE     ? Row::CHECKED
           : answer.outcome() == v1::SweepAnswer::BUSY   ? Row::BUSY
           : answer.outcome() == v1::SweepAnswer::QUEUED ? Row::QUEUED
                                                         : Row::REFUSED;
  }

  absl::Status GiveUpOnTheLate() {
    while (!asked_.empty() && asked_.begin()->second.until <= BootClock()) {
      const auto late = asked_.extract(asked_.begin());
      daemons_.Abandon(nodes_[late.key()], late.mapped().id);
      RETURN_IF_ERROR(
          AddRow(late.key(), Row::LATE, "no answer to the sweep in " + DurationText(patience_)));
    }
    return absl::OkStatus();
  }

  absl::Status AddRow(size_t index, Row::SweepOutcome outcome, const std::string& why) {
    Row row;
    std::string shown_before;
    fleet_.Visit(nodes_[index], [&](const v1::NodeState& state) {
      row = Summarize(state);
      shown_before = state.swept();
    });
    row.set_node(nodes_[index]);
    MarkRow(outcome, why, &row);
    page_.set_done(page_.done() + 1);
    page_.set_verdict(std::max(page_.verdict(), row.verdict()));
    if (query_.changes_only()) {
      const std::string digest = DigestOfRow(row);
      if (digest == shown_before || row.sweep() == Row::AWAY) return absl::OkStatus();
      (*changes_.mutable_swept())[row.node()] = digest;
    }
    page_bytes_ += row.ByteSizeLong();
    *page_.add_nodes() = std::move(row);
    return page_bytes_ < kSweepPageBytes ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    RETURN_IF_ERROR(send_(page_));
    page_.clear_nodes();
    page_bytes_ = 0;
    sent_ = BootClock();
    return absl::OkStatus();
  }

  const v1::SweepQuery& query_;
  const std::vector<std::string> nodes_;
  const Fleet& fleet_;
  Daemons& daemons_;
  const absl::FunctionRef<void()> judge_;
  const Send send_;
  v1::SweepRequest request_;
  size_t parallel_ = 0;
  absl::Duration patience_;
  absl::Duration end_ = absl::InfiniteDuration();  // On the boot clock, as `sent_` is.

  size_t next_ = 0;
  std::map<size_t, Asked> asked_;  // By place in `nodes_`, so the first is the first to be late.
  v1::SweepPage page_;
  size_t page_bytes_ = 0;
  absl::Duration sent_;
  v1::Action changes_;

  std::mutex mu_;
  std::condition_variable answered_;
  Answers answers_;  // Guarded by mu_.
};

}  // namespace

absl::Status RunSweep(const v1::SweepQuery& query, const Fleet& fleet, Daemons& daemons,
                      Recorder& recorder, absl::FunctionRef<void()> judge,
                      absl::FunctionRef<absl::Status(const v1::SweepPage&)> send) {
  const auto is_name = [](const std::string& name) { return !name.empty() && name.size() <= 200; };
  if (query.only_size() > kMostNamedChecks || !absl::c_all_of(query.only(), is_name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--only takes the names of at most ", kMostNamedChecks, " checks"));
  }
  ASSIGN_OR_RETURN(std::vector<std::string> nodes, NodesToSweep(query, fleet, daemons));
  ASSIGN_OR_RETURN(v1::Action changes,
                   Sweeper(query, std::move(nodes), fleet, daemons, judge, send).Run());
  return changes.swept().empty() ? absl::OkStatus() : recorder.Record({std::move(changes)});
}

}  // namespace vitals
