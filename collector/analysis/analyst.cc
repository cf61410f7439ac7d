#include "collector/analysis/analyst.h"

#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>

#include "collector/analysis/blame.h"
#include "collector/analysis/follower.h"
#include "collector/analysis/offenders.h"
#include "collector/analysis/replay.h"
#include "collector/analysis/stats.h"
#include "common/program.h"

namespace vitals {
namespace {

constexpr absl::Duration kFollowPause = absl::Milliseconds(200);
constexpr int kMostScansWaiting = 32;  // Each holds one of the server's threads.

template <typename Answer>
absl::StatusOr<Answer> FromIndex(
    IndexFollower& follower, StillWanted wanted,
    absl::FunctionRef<absl::StatusOr<Answer>(const AnalysisIndex&)> work) {
  absl::StatusOr<Answer> answer;
  RETURN_IF_ERROR(follower.Read(wanted, [&](const AnalysisIndex& index) { answer = work(index); }));
  return answer;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Analyst>> Analyst::Start(const v1::CollectorConfig& /*config*/,
                                                        const Core& core) {
  return std::make_unique<Analyst>(core);
}

Analyst::Analyst(const Core& core) : core_(core), follower_(std::make_unique<IndexFollower>(core)) {
  worker_.emplace([this](const std::stop_token& stop) {
    follower_->Step(stop);
    return kFollowPause;
  });
}

Analyst::~Analyst() {
  worker_.reset();
  if (const absl::Status saved = follower_->Save(); !saved.ok()) {
    Log("could not save the history of faults and jobs: ", saved.message());
  }
}

absl::StatusOr<v1::OffendersAnswer> Analyst::Offenders(const v1::OffendersQuery& query,
                                                       const NodeFilter& filter,
                                                       StillWanted wanted) const {
  return FromIndex<v1::OffendersAnswer>(
      *follower_, wanted, [&](auto& index) { return RankOffenders(index, query, filter); });
}

absl::StatusOr<v1::EvidenceAnswer> Analyst::Evidence(const v1::EvidenceQuery& query,
                                                     StillWanted wanted) const {
  return FromIndex<v1::EvidenceAnswer>(*follower_, wanted,
                                       [&](auto& index) { return GatherEvidence(index, query); });
}

absl::StatusOr<v1::BlameAnswer> Analyst::Blame(const v1::BlameQuery& query,
                                               StillWanted wanted) const {
  return FromIndex<v1::BlameAnswer>(*follower_, wanted, [&](auto& index) {
    return BlameJob(index, query, absl::ToUnixMicros(absl::Now()));
  });
}

absl::Status Analyst::AwaitTurn(StillWanted wanted) {
  const absl::Cleanup leave = [&] { --waiting_; };
  if (++waiting_ > kMostScansWaiting) {
    return absl::ResourceExhaustedError(
        absl::StrCat(kMostScansWaiting, " long queries are waiting already"));
  }
  while (!scans_.try_acquire_for(absl::ToChronoMilliseconds(kFollowPause))) {
    RETURN_IF_ERROR(wanted());
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::ReplayAnswer> Analyst::Replay(const v1::ReplayQuery& query,
                                                 const NodeFilter& filter, StillWanted wanted) {
  RETURN_IF_ERROR(AwaitTurn(wanted));
  const absl::Cleanup done = [&] { scans_.release(); };
  return ReplayLog(core_, *follower_, query, filter, wanted);
}

absl::Status Analyst::Stats(const v1::StatsQuery& query, const NodeFilter& filter,
                            StillWanted wanted,
                            absl::FunctionRef<absl::Status(v1::StatsRow)> take) {
  RETURN_IF_ERROR(AwaitTurn(wanted));
  const absl::Cleanup done = [&] { scans_.release(); };
  return ComputeStats(core_.log, *follower_, query, filter, wanted, take);
}

}  // namespace vitals
