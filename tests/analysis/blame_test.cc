#include "collector/analysis/blame.h"

#include <absl/strings/ascii.h>

#include "collector/view/blame.h"
#include "tests/analysis/analysis_rig.h"

namespace vitals {
namespace {

class BlameTest : public ::testing::Test {
 protected:
  static v1::Report Node(int number) {
    return Healthy(absl::StrCat("n", number),
                   {absl::StrCat("A", number), absl::StrCat("B", number)});
  }
  void Start(int nodes, const std::string& more = "", double minute = 0) {
    for (int i = 1; i <= nodes; ++i) rig.At(minute, Hook(Node(i), "7", minute, -1, more));
  }
  void End(std::initializer_list<int> nodes, double start = 0, double minute = 60) {
    for (const int i : nodes) rig.At(minute, Hook(Node(i), "7", start, minute, "failed: true"));
  }
  absl::StatusOr<v1::BlameAnswer> Blame(const std::string& more = "") {
    auto query = Proto<v1::BlameQuery>(more);
    query.set_job("7");
    return rig.Ask(
        [&](auto& index) { return BlameJob(index, query, absl::ToUnixMicros(rig.now)); });
  }
  // Each node that is not clear, as "name status code...".
  Strings Ranking(const std::string& more = "") {
    const v1::BlameAnswer answer = Blame(more).value();
    Strings lines;
    for (const v1::BlamedNode& node : answer.nodes()) {
      if (node.status() == v1::BlamedNode::CLEAR) continue;
      lines.push_back(node.node() + " " +
                      absl::AsciiStrToLower(v1::BlamedNode::Status_Name(node.status())));
      for (const v1::Clue& clue : node.clues()) lines.back() += " " + clue.code();
    }
    return lines;
  }
  // Five minutes of a job in which `change` may alter each node's report.
  void Work(int nodes, const std::function<void(int node, int round, v1::Report&)>& change) {
    std::mt19937 random(1);
    for (int round = 1; round <= 10; ++round) {
      for (int i = 1; i <= nodes; ++i) {
        v1::Report report = With(Node(i), R"pb(job: "7"
                                               nvlink { gpus { crc_errors: 500 } })pb");
        for (v1::Gpu& gpu : *report.mutable_gpus()) {
          gpu.set_gpu_util_percent(99);
          gpu.set_sm_clock_mhz(1900 + random() % 80);
          gpu.set_power_draw_watts(600 + random() % 90);
          gpu.set_sw_thermal_slowdown_us(1000000 * i);
        }
        change(i, round, report);
        rig.At(round / 2.0, report);
      }
    }
  }

  AnalysisRig rig;
};

TEST_F(BlameTest, HardwareComesFirstAndAnApplicationsErrorIsNoSuspect) {
  Start(5);
  rig.At(58, Failing(Node(1), "xid-43", 0, v1::HEALTHY));
  rig.At(58, Failing(Node(2), "gpu-hot", 0, v1::DEGRADED));
  rig.At(59, Failing(Node(4), "xid-79", 1));
  End({1, 2, 3, 4, 5});
  rig.At(63, Failing(Node(3), "gpu-lost", 1));
  EXPECT_THAT(Ranking(), ElementsAre("n4 suspect xid-79", "n3 suspect gpu-lost", "n2 noted gpu-hot",
                                     "n1 noted xid-43"));
  EXPECT_EQ(Blame()->state(), v1::BlameAnswer::FAILED);
  EXPECT_THAT(BlameText(*Blame(), false), HasSubstr("\n--exclude=n[3-4]\n"));
}

TEST_F(BlameTest, OnlyTheWindowCounts) {
  Start(4);
  for (const auto& [node, minute] : {std::pair(1, 49.9), {2, 50.0}}) {
    rig.At(minute, Failing(Node(node), "xid-31", 0, v1::HEALTHY));
  }
  End({1, 2, 3, 4});
  rig.At(65, Failing(Node(3), "xid-79", 0));
  rig.At(65.1, Failing(Node(4), "xid-79", 0));
  EXPECT_THAT(Ranking(), ElementsAre("n3 suspect xid-79", "n2 noted xid-31"));
  EXPECT_THAT(Ranking(absl::StrCat("since_unix_us: ", Minute(0))),
              ElementsAre("n3 suspect xid-79", "n1 noted xid-31", "n2 noted xid-31"));
}

TEST_F(BlameTest, SaysSoWhenNothingPointsAtANode) {
  Start(3);
  rig.At(59, Failing(Node(1), "xid-13", 0, v1::HEALTHY));
  End({1, 2});
  EXPECT_THAT(Ranking(R"(nodes: "n[1-4]")"),
              ElementsAre("n3 missing_data", "n4 missing_data", "n1 noted xid-13"));
  EXPECT_EQ(BlameConclusion(*Blame()),
            "Nothing points at a node; the application itself had errors; but there is no data "
            "from 1 node.");
}

TEST_F(BlameTest, ANodeThatFellSilentOrRebootedIsSuspect) {
  Start(3);
  rig.At(55, Node(2));
  rig.At(56, Node(3));
  rig.Act(57, R"pb(kind: DAEMON_SILENT node: "n2")pb");
  End({1});
  rig.At(500, With(Node(3), R"pb(boot_id: "second")pb"));
  EXPECT_THAT(Ranking(), ElementsAre("n2 suspect node-silent", "n3 suspect node-rebooted"));
}

TEST_F(BlameTest, ARebootLongAfterTheEpilogIsNoClue) {
  Start(1);
  End({1});
  rig.At(5000, With(Node(1), R"pb(boot_id: "second")pb"));
  EXPECT_THAT(Ranking(), IsEmpty());
}

TEST_F(BlameTest, ABootForTheJobOrAShutdownAfterItPointsAtNoNode) {
  for (const int i : {1, 2}) rig.At(1, With(Node(i), R"pb(boot_id: "older")pb"));
  Start(2, "", 58);
  End({1, 2}, 58);
  EXPECT_THAT(Ranking(), IsEmpty());
  rig.Act(62, R"pb(kind: DAEMON_SILENT node: "n1")pb");
  rig.At(63, With(Node(2), R"pb(boot_id: "second")pb"));
  EXPECT_THAT(Ranking(), ElementsAre("n1 noted node-silent", "n2 noted node-rebooted"));
}

TEST_F(BlameTest, NodesThatWereOnlyCutOffFromTheCollectorAreNoSuspects) {
  Start(3);
  for (const int i : {1, 2, 3}) rig.At(55, Node(i));
  for (const int i : {1, 2, 3}) rig.Act(57, absl::StrCat("kind: DAEMON_SILENT node: 'n", i, "'"));
  End({1, 2, 3});
  EXPECT_EQ(BlameConclusion(*Blame()),
            "Nothing points at a node; what most of them had has a shared cause.");
}

TEST_F(BlameTest, TheConclusionSaysWhenTheEvidenceIsWeakOrShared) {
  Start(3);
  rig.At(58, Failing(Node(2), "gpu-hot", 0, v1::DEGRADED));
  End({1, 2, 3});
  EXPECT_EQ(BlameConclusion(*Blame()), "Only weak evidence points at n2.");
  for (const int i : {1, 2, 3}) rig.At(61, Failing(Node(i), "xid-79", 1));
  EXPECT_THAT(BlameConclusion(*Blame()), HasSubstr("so look for a shared cause"));
}

TEST_F(BlameTest, AnImportedLogCountsByItsLinesTimeAndIsShownIfThatIsUnknown) {
  Start(2);
  End({1, 2});
  for (const int i : {1, 2}) {
    v1::Report log = With(Failing(Node(i), "xid-79", 0), "origin: IMPORT");
    if (i == 1) log.mutable_findings(0)->set_since_unix_us(Minute(59));
    rig.At(120, log);
  }
  EXPECT_THAT(Ranking(), ElementsAre("n1 suspect xid-79", "n2 noted xid-79"));
}

TEST_F(BlameTest, OfTwoNodesTheOneThatWaitsIsNoSuspect) {
  Start(2);
  Work(2, [](int node, int, v1::Report& report) {
    if (node == 1) report.mutable_gpus(0)->set_sm_clock_mhz(1400);
    if (node == 2) report.mutable_gpus(0)->set_power_draw_watts(300);
  });
  EXPECT_THAT(Ranking(), ElementsAre("n1 suspect clock-low", "n2 noted power-low"));
}

TEST_F(BlameTest, AJobWhoseOnlyNodeDiedEndsWhenThatWasLastHeard) {
  Start(1);
  rig.At(40, Node(1));
  rig.Act(42, R"pb(kind: DAEMON_SILENT node: "n1")pb");
  rig.now += absl::Hours(9);
  EXPECT_EQ(Blame()->end_unix_us(), Minute(40));
  EXPECT_THAT(Ranking(), ElementsAre("n1 suspect node-silent"));
}

TEST_F(BlameTest, AnotherJobsGpuAndASharedOutageAreOnlyNoted) {
  Start(4, "gpu_minors: 0");
  for (const int i : {1, 2, 3}) rig.At(58, Failing(Node(i), "mount-broken"));
  rig.At(59, Failing(Node(4), "xid-79", 1));
  End({1, 2, 3, 4});
  EXPECT_THAT(Ranking(), ElementsAre("n1 noted mount-broken", "n2 noted mount-broken",
                                     "n3 noted mount-broken", "n4 noted xid-79"));
}

TEST_F(BlameTest, EachRunOfARequeuedJobIsItsOwn) {
  Start(2);
  rig.At(59, Failing(Node(2), "xid-79", 1));
  End({1, 2});
  for (const int i : {1, 3}) rig.At(70, Hook(Node(i), "7", 70));
  End({1, 3}, 70, 200);
  EXPECT_EQ(Blame()->runs(), 2);
  EXPECT_THAT(Ranking(), IsEmpty());
  EXPECT_THAT(Ranking("run: 1"), ElementsAre("n2 suspect xid-79"));
  EXPECT_TRUE(absl::IsNotFound(Blame("run: 3").status()));
}

TEST_F(BlameTest, AJobThatNoHookToldOfNeedsItsNodesAndEnd) {
  rig.At(59, Node(1));
  rig.At(59, Failing(Node(2), "xid-79", 1));
  EXPECT_TRUE(absl::IsNotFound(Blame().status()));
  EXPECT_THAT(Ranking(absl::StrCat(R"(nodes: "n[1-3]" end_unix_us: )", Minute(60))),
              ElementsAre("n2 suspect xid-79", "n3 missing_data"));
}

TEST_F(BlameTest, ARunningJobsStragglersAreFoundByEachReading) {
  Start(12);
  Work(12, [](int node, int round, v1::Report& report) {
    v1::Gpu& gpu = *report.mutable_gpus(1);
    if (node == 2) gpu.set_sm_clock_mhz(1400);
    if (node == 3) gpu.set_sw_thermal_slowdown_us(round * 9000000);
    if (node == 4) gpu.set_power_draw_watts(300);
    if (node == 5) report.mutable_nvlink()->mutable_gpus(0)->set_crc_errors(round * 1000);
    if (node == 6 && round == 10) gpu.set_sm_clock_mhz(345);
    if (node == 7) gpu.MergeFrom(Proto<v1::Gpu>("gpu_util_percent: 0 sm_clock_mhz: 345"));
    if (node == 8) report.mutable_nvlink()->mutable_gpus(0)->set_crc_errors(round < 5 ? 9999 : 0);
  });
  EXPECT_EQ(Blame()->state(), v1::BlameAnswer::RUNNING);
  EXPECT_THAT(Ranking(), ElementsAre("n2 suspect clock-low", "n3 suspect throttled",
                                     "n4 suspect power-low", "n5 suspect link-errors"));
}

TEST_F(BlameTest, OnlyTheJobsGpusAndLikeNodesAreCompared) {
  Start(3, "gpu_minors: 0");
  Work(3, [](int node, int, v1::Report& report) {
    report.set_hardware(node == 3 ? "older" : "newer");
    if (node > 1) report.mutable_gpus(node == 2 ? 1 : 0)->set_sm_clock_mhz(1400);
  });
  EXPECT_THAT(Ranking(), IsEmpty());
  EXPECT_EQ(Blame()->compared_size(), 4);
}

}  // namespace
}  // namespace vitals
