#include "collector/analysis/offenders.h"

#include <absl/strings/str_format.h>

#include "tests/analysis/analysis_rig.h"

namespace vitals {
namespace {

// Each as "name unhealthy/all drains jobs".
Strings OffendersOf(AnalysisRig& rig, const std::string& query = "") {
  const auto answer = rig.Ask(
      [&](auto& index) { return RankOffenders(index, Proto<v1::OffendersQuery>(query), {}); });
  Strings lines;
  for (const v1::Offender& one : answer.offenders()) {
    lines.push_back(absl::StrFormat("%s%s%s %d/%d %d %d", one.uuid(),
                                    one.uuid().empty() ? ""
                                    : one.removed()    ? " was in "
                                                       : " in ",
                                    one.node(), one.unhealthy_incidents(), one.incidents(),
                                    one.drains(), one.failed_jobs()));
  }
  return lines;
}

absl::StatusOr<v1::EvidenceAnswer> EvidenceFor(AnalysisRig& rig, const std::string& query) {
  return rig.Ask(
      [&](auto& index) { return GatherEvidence(index, Proto<v1::EvidenceQuery>(query)); });
}

v1::Report Imported(v1::Report report) {
  report.set_origin(v1::Report::IMPORT);
  for (v1::CheckRun& run : *report.mutable_checks()) run.clear_covered();
  return report;
}

TEST(OffendersTest, OneFaultWithManyFindingsAndReportsIsOneIncident) {
  AnalysisRig rig;
  const v1::Report lost = Failing(Healthy("n1", {"A", "B"}), "xid-79", 0);
  rig.At(0, lost);
  for (int minute = 1; minute < 100; ++minute) rig.At(minute, Failing(lost, "gpu-lost", 0));
  EXPECT_THAT(OffendersOf(rig), ElementsAre("n1 1/1 0 0", "A in n1 1/1 0 0"));
}

TEST(OffendersTest, AFaultThatComesBackIsAnotherIncidentHoweverSoon) {
  AnalysisRig rig;
  for (int i = 0; i < 3; ++i) {
    rig.At(i, Failing(Healthy("n2"), "memory-size"));
    rig.At(i + 0.5, Healthy("n2"));
  }
  for (int i = 3; i < 9; ++i) {
    rig.At(i, Failing(Healthy("n1"), "space-low", -1, v1::DEGRADED));
    rig.At(i + 0.5, Healthy("n1"));
  }
  EXPECT_THAT(OffendersOf(rig), ElementsAre("n2 3/3 0 0", "n1 0/6 0 0"));
  EXPECT_THAT(OffendersOf(rig, absl::StrCat("since_unix_us: ", Minute(2))),
              ElementsAre("n2 1/1 0 0", "n1 0/6 0 0"));
  EXPECT_THAT(OffendersOf(rig, "limit: 1"), ElementsAre("n2 3/3 0 0"));
}

TEST(OffendersTest, WhatJobsAndOutagesCauseIsNoOffence) {
  AnalysisRig rig;
  rig.At(0, Failing(Healthy("n1", {"A"}), "xid-13", 0, v1::HEALTHY));
  rig.At(1, Failing(Healthy("n1", {"A"}), "load-high", -1, v1::DEGRADED));
  rig.At(2, Failing(Healthy("n1", {"A"}), "check-timeout", -1, v1::UNKNOWN));
  rig.Act(9, R"pb(kind: DAEMON_SILENT node: "n1")pb");
  EXPECT_THAT(OffendersOf(rig), IsEmpty());
}

TEST(OffendersTest, DrainsAndFailedJobsCountAgainstTheGpuThatCausedThem) {
  AnalysisRig rig;
  const v1::Report node = Healthy("n1", {"A", "B"});
  rig.At(0, Hook(node, "1", 0, -1, "gpu_minors: 0"));
  rig.At(0, Hook(node, "2", 0, -1, "gpu_minors: 1"));
  rig.At(1, Hook(node, "early", 0, 1, "failed: true"));
  rig.At(30, Hook(node, "1", 0, 30, "failed: true"));
  const v1::Report faulty = Failing(node, "xid-79", 0);
  rig.At(31, With(faulty, R"pb(drain { state: DRAINED by: "daemon" })pb"));
  rig.At(32, With(Hook(faulty, "2", 0, 32, "failed: true"),
                  R"pb(drain { state: DRAINED by: "epilog" blockers: "xid-79" })pb"));
  EXPECT_THAT(OffendersOf(rig), ElementsAre("n1 1/1 1 1", "A in n1 1/1 1 1"));
}

TEST(OffendersTest, AGpusHistoryFollowsItAndOutlivesTheLog) {
  AnalysisRig rig;
  rig.At(0, Healthy("n1", {"A", "B"}));
  v1::Report lost = Failing(Healthy("n1", {"A", "B"}), "xid-79", 0);
  lost.mutable_gpus()->DeleteSubrange(0, 1);
  rig.At(1, lost);
  rig.At(100, Healthy("n1", {"C", "B"}));
  EXPECT_THAT(OffendersOf(rig), ElementsAre("n1 1/1 0 0", "A was in n1 1/1 0 0"));
  rig.At(200, Healthy("n2", {"D", "A"}));
  EXPECT_THAT(OffendersOf(rig), ElementsAre("n1 1/1 0 0", "A in n2 1/1 0 0"));

  ASSERT_OK(rig.follower->Save());
  ASSERT_OK(rig.ledger->SaveSnapshot());
  rig.Sql("DELETE FROM log WHERE position < 4; DELETE FROM events");
  rig.At(300, Failing(Healthy("n2", {"D", "A"}), "xid-48", 1));
  rig.Reopen();
  EXPECT_THAT(OffendersOf(rig), ElementsAre("n1 1/1 0 0", "n2 1/1 0 0", "A in n2 2/2 0 0"));

  for (const char* query : {R"(name: "serial-A")", R"(name: "n2" device: "gpu1")"}) {
    const auto evidence = EvidenceFor(rig, query);
    ASSERT_OK(evidence);
    ASSERT_EQ(evidence->gpus_size(), 1);
    EXPECT_EQ(evidence->gpus(0).gpu().serial(), "serial-A");
    ASSERT_EQ(evidence->gpus(0).episodes_size(), 2);
    const v1::Episode& first = evidence->gpus(0).episodes(0);
    EXPECT_EQ(first.node(), "n1");
    EXPECT_EQ(first.driver_version(), "580.1");
    EXPECT_THAT(first.finding().evidence(), ElementsAre("NVRM: xid-79"));
  }
  EXPECT_TRUE(absl::IsNotFound(EvidenceFor(rig, R"(name: "n3")").status()));
  EXPECT_TRUE(absl::IsNotFound(EvidenceFor(rig, R"(name: "n2" device: "gpu7")").status()));
}

TEST(OffendersTest, ImportedLogsCountOnceEachInAnyOrder) {
  AnalysisRig rig;
  rig.now = absl::FromUnixMicros(Minute(100000));
  for (const int minute : {3000, 1000, 5000, 1000, 3000, 5000, 5001}) {
    v1::Report log = Imported(Failing(Healthy("n1", {"A"}), "xid-79", 0));
    log.set_time_unix_us(Minute(minute));
    rig.Send({log});
  }
  EXPECT_THAT(OffendersOf(rig), ElementsAre("n1 3/3 0 0", "A in n1 3/3 0 0"));
}

TEST(OffendersTest, AForgottenNodeStartsAfreshAndItsGpuDoesNot) {
  AnalysisRig rig;
  rig.At(0, Failing(Healthy("n1", {"A"}), "xid-79", 0));
  rig.Act(1, R"pb(kind: FORGET node: "n1")pb");
  rig.At(2, Healthy("n1", {"B"}));
  EXPECT_THAT(OffendersOf(rig), ElementsAre("A was in n1 1/1 0 0"));
}

TEST(OffendersTest, AFlappingFindingDoesNotPushOutAGraveOne) {
  AnalysisRig rig;
  std::vector<v1::Report> reports = {Failing(Healthy("n1"), "memory-size")};
  for (int i = 0; i < 300; ++i) {
    reports.push_back(Healthy("n1"));
    reports.push_back(Failing(Healthy("n1"), "space-low", -1, v1::DEGRADED));
  }
  for (size_t i = 0; i < reports.size(); ++i) reports[i].set_time_unix_us(Minute(i));
  rig.Send(reports);
  EXPECT_THAT(OffendersOf(rig), ElementsAre("n1 1/200 0 0"));
}

TEST(OffendersTest, RestartingAnywhereGivesTheSameIndex) {
  std::mt19937 random(3);
  AnalysisRig steady, restarted;
  for (int minute = 1; minute < 120; ++minute) {
    const std::string job = absl::StrCat(random() % 4);
    v1::Report report = Healthy(absl::StrCat("n", random() % 3), {absl::StrCat("G", random() % 4)});
    if (random() % 3 == 0) report = Failing(report, random() % 2 ? "xid-79" : "gpu-lost", 0);
    if (random() % 4 == 0) report = Hook(report, job, minute);
    if (random() % 4 == 0) report = Hook(report, job, 0, minute, "failed: true");
    if (random() % 9 == 0) report.set_boot_id(absl::StrCat(minute));
    steady.At(minute, report);
    restarted.At(minute, report);
    if (random() % 5 == 0) OffendersOf(restarted);
    EXPECT_OK(random() % 5 == 0 ? restarted.follower->Save() : absl::OkStatus());
    if (random() % 10 == 0) restarted.Reopen();
  }
  const auto whole = [](const AnalysisIndex& index) {
    v1::AnalysisIndex saved;
    saved.ParseFromString(index.Serialize());
    Strings parts;
    for (const auto& node : saved.nodes()) parts.push_back(node.DebugString());
    for (const auto& gpu : saved.gpus()) parts.push_back(gpu.DebugString());
    for (const auto& stay : saved.stays()) parts.push_back(stay.DebugString());
    std::ranges::sort(parts);
    return parts;
  };
  EXPECT_GT(steady.Ask(whole).size(), 15);
  EXPECT_EQ(restarted.Ask(whole), steady.Ask(whole));
}

}  // namespace
}  // namespace vitals
