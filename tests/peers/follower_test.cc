// Peers on a real log and fleet. The figures are synthetic.
#include "collector/peers/follower.h"

#include "checks/drain/proof.h"
#include "checks/drain/reason.h"
#include "checks/report/categories.h"
#include "checks/report/json.h"
#include "collector/peers/second_runs.h"
#include "tests/collector/control_rig.h"

namespace vitals {
namespace {

class FollowerTest : public testing::Test {
 protected:
  FollowerTest() { Follow(); }

  void Follow() {
    const auto record = [this](const Actions& actions) {
      if (before_record) std::exchange(before_record, nullptr)();
      if (disk_full) return absl::UnavailableError("the disk is full");
      recorded += static_cast<int>(actions.size());
      rig.Record(actions);
      rig.MindBrake();
      return absl::OkStatus();
    };
    follower.emplace(config, Core{*rig.store, LogReader(*rig.store, *rig.ledger->dictionaries()),
                                  *rig.fleet, record});
  }
  // As after kill -9.
  void Restart() {
    follower.reset();
    rig.Reopen();
    Follow();
  }
  void CatchUp() { ASSERT_OK(follower->CatchUp(absl::Minutes(1))); }

  v1::Report Run(const std::string& node, double value, const Category& category = kHostToDevice) {
    rig.now += absl::Seconds(1);
    v1::Report report = GpuRun(node, "p", origin, rig.now);
    *report.add_measurements() =
        MakeMeasurement(category, "bandwidth", &category == &kAllReduce ? "" : "gpu0", value);
    return report;
  }
  void Measure(int first, int last, double value, const Category& category = kHostToDevice) {
    rig.SendFor(first, last, [&](const std::string& node) { return Run(node, value, category); });
    CatchUp();
  }
  void Condemn(const Category& category = kHostToDevice) {
    Measure(1, 12, 50, category);
    for (int run = 0; run < 2; ++run) Measure(1, 1, 30, category);
  }
  std::string Answers() const {
    return follower->Read([](const Peers& peers) {
      std::string text;
      for (const v1::Outlier& row : peers.Outliers()) text += ToJson(row) + "\n";
      for (const v1::Placement& figure : peers.Placements("n1")) text += ToJson(figure) + "\n";
      return text;
    });
  }
  void AskDaemons() {
    runs.Ask(follower->Read([](const Peers& peers) { return peers.wanted_runs(); }), rig.now);
  }

  ControlRig rig;
  v1::PeersConfig config;
  std::optional<PeerFollower> follower;
  Daemons daemons;
  SecondRuns runs{*rig.fleet, daemons, absl::Minutes(15)};  // Not for use after a restart.
  v1::Report::Origin origin = v1::Report::CHECK;
  std::function<void()> before_record;
  bool disk_full = false;
  int recorded = 0;
};

TEST_F(FollowerTest, NodeIsToldOfALiveFindingUntilItMeasuresWell) {
  Condemn();
  EXPECT_THAT(Summaries(rig.Orders().findings()), ElementsAre("unhealthy peer-outlier gpu0"));
  Measure(1, 1, 50);
  EXPECT_THAT(rig.Standing(), IsEmpty());
  EXPECT_EQ(recorded, 3);
}

TEST_F(FollowerTest, ImportsAreShownButReachNeitherTheNodeNorTheBrake) {
  rig.Pass(1, 30);
  origin = v1::Report::IMPORT;
  Measure(1, 30, 50);
  for (int run = 0; run < 2; ++run) Measure(1, 3, 30);
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
  EXPECT_FALSE(IsLiveFault(rig.Node().findings(0)));
  EXPECT_THAT(rig.Orders().findings(), IsEmpty());
  EXPECT_EQ(rig.BrakeCause(), "");
}

TEST_F(FollowerTest, LiveOutliersTripTheBrakeUnlessMuted) {
  ASSERT_OK(rig.Mute("code: 'peer-outlier' nodes: 'n3' length_ms: 3600000 reason: 'known'"));
  Measure(1, 30, 50);
  for (int run = 0; run < 2; ++run) Measure(1, 3, 30);
  EXPECT_EQ(rig.BrakeCause(), "");
  for (int run = 0; run < 2; ++run) Measure(4, 4, 30);
  EXPECT_THAT(rig.BrakeCause(), HasSubstr("3 with peer-outlier"));
}

TEST_F(FollowerTest, ClearEndsItAndTakesTwoMoreRunsToUndo) {
  Condemn();
  ASSERT_OK(rig.Clear("nodes: 'n1' device: 'gpu0'"));
  Measure(2, 12, 50);
  EXPECT_THAT(rig.Standing(), IsEmpty());
  EXPECT_EQ(rig.Orders().clears_size(), 1) << "the node may be waiting for proof";
  Measure(1, 1, 30);
  EXPECT_THAT(rig.Standing(), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(FollowerTest, ClearAtTheNodeCountsAtOnceButObeyingAnOldOneDoesNot) {
  Condemn();
  const v1::Report clear = With(GpuRun("n1", "", v1::Report::CLEAR), "cleared {}");
  rig.Send({With(clear, "clear_position: 3")});
  CatchUp();
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
  rig.Send({clear});
  EXPECT_THAT(rig.Standing(), IsEmpty());
  Measure(2, 12, 50);
  EXPECT_THAT(rig.Standing(), IsEmpty());
}

TEST_F(FollowerTest, FindingsOnTheirWayDoNotUndoAClear) {
  Measure(1, 12, 50);
  Measure(1, 1, 30);
  before_record = [&] { ASSERT_OK(rig.Clear("nodes: 'n1'")); };
  Measure(1, 1, 30);
  EXPECT_THAT(rig.Standing(), IsEmpty());
  CatchUp();
  EXPECT_THAT(rig.Standing(), IsEmpty());
}

TEST_F(FollowerTest, ForgottenNodeStartsAfresh) {
  Condemn();
  v1::ForgetResponse answer;
  ASSERT_OK(rig.Do(PlanForget(Proto<v1::ForgetRequest>("nodes: 'n1'"), *rig.fleet, &answer)));
  rig.Pass(1, 1);
  CatchUp();
  EXPECT_THAT(rig.Standing(), IsEmpty());
  EXPECT_EQ(Answers(), "");
}

TEST_F(FollowerTest, FindingsThatCouldNotBeRecordedAreNotLost) {
  Measure(1, 12, 50);
  disk_full = true;
  rig.Send({Run("n1", 40)});
  EXPECT_FALSE(follower->CatchUp(absl::Minutes(1)).ok());
  ASSERT_OK(follower->Save(/*now=*/true));
  disk_full = false;
  Restart();
  CatchUp();
  EXPECT_THAT(rig.Standing(), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(FollowerTest, RestartGivesTheSameAnswersAndRecordsNothing) {
  Condemn();
  const std::string before = Answers();
  recorded = 0;
  for (const std::string saved : {"", "whole", "\xff not a message", "\x08\x63"}) {
    ASSERT_OK(saved == "whole" ? follower->Save(true) : rig.store->SaveState("peers", saved));
    Restart();
    CatchUp();
    EXPECT_EQ(Answers(), before) << saved;
  }
  EXPECT_EQ(recorded, 0);
}

TEST_F(FollowerTest, SavedStateOutlivesItsReports) {
  Condemn();
  const std::string before = Answers();
  ASSERT_OK(follower->Save(true));
  ASSERT_OK(rig.ledger->SaveSnapshot());
  rig.Sql("DELETE FROM log WHERE position < 14");
  Restart();
  CatchUp();
  EXPECT_EQ(Answers(), before);
}

TEST_F(FollowerTest, NewSettingsApplyToWhatStands) {
  Condemn();
  Measure(2, 2, 45);
  ASSERT_OK(follower->Save(true));
  config.set_outlier_percent(20);
  Restart();
  CatchUp();
  EXPECT_THAT(rig.Standing("n2"), IsEmpty());
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
  config.set_enabled(false);
  Restart();
  CatchUp();
  EXPECT_THAT(rig.Standing(), IsEmpty());
}

TEST_F(FollowerTest, FamiliarDictionaryCanStillBeNews) {
  const auto send = [&](int first, int last, const char* driver) {
    rig.SendFor(first, last, [&](const std::string& node) {
      return With(Passing(node), absl::StrCat("driver_version: '", driver, "'"));
    });
    CatchUp();
  };
  for (int round = 0; round < 2; ++round) {
    send(1, 12, "580");
    EXPECT_THAT(rig.Standing(), IsEmpty());
    send(1, 1, "570");
    send(1, 1, "570");
    EXPECT_THAT(rig.Standing(), ElementsAre("degraded driver-skew"));
  }
}

TEST_F(FollowerTest, DaemonIsAskedToConfirmOnlyWhatIsFarOutAndOnlyAFewTimes) {
  TestLine far, near;
  daemons.Connect("n1", &far);
  daemons.Connect("n2", &near);
  Measure(1, 12, 50);
  Measure(1, 1, 30);
  Measure(2, 2, 45);
  AskDaemons();
  AskDaemons();
  ASSERT_EQ(far.sweeps.size(), 1);
  EXPECT_TRUE(far.sweeps[0].when_idle());
  EXPECT_THAT(far.sweeps[0].only(), ElementsAre("gpu-bandwidth"));
  for (int hour = 0; hour < 5; ++hour) {
    rig.now += absl::Hours(1);
    AskDaemons();
  }
  EXPECT_EQ(far.sweeps.size(), 3);
  EXPECT_THAT(near.sweeps, IsEmpty());
}

TEST_F(FollowerTest, DrainedNodeIsAskedForWhatItsProofLeavesOut) {
  TestLine line;
  daemons.Connect("n1", &line);
  Condemn();
  Condemn(kAllReduce);
  Measure(1, 1, 30);
  Measure(1, 1, 30);
  ASSERT_THAT(rig.Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
  AskDaemons();
  EXPECT_THAT(line.sweeps, IsEmpty());
  rig.Send({DrainedByProlog(Passing("n1"))});
  AskDaemons();
  ASSERT_EQ(line.sweeps.size(), 1);
  EXPECT_THAT(line.sweeps[0].only(), ElementsAre("nccl"));
}

TEST_F(FollowerTest, ReasonAloneSaysWhatAWholeNodeMustPass) {
  Condemn(kAllReduce);
  const std::string reason = WriteReason(DrainOwner::kNode, rig.Node().findings(0), {});
  const v1::Validation fault = ReadReason(reason).faults.at(0);
  EXPECT_THAT(ProofChecks(fault.code(), fault.device()), ElementsAre("nccl"));
  EXPECT_THAT(ProofChecks("peer-outlier", "numa1"), ElementsAre("stream"));

  v1::Hold hold;
  RequireValidation(ReadReason("vitals: peer-outlier all-gpus: act").faults.at(0), &hold);
  ASSERT_EQ(hold.validations_size(), 1);
  auto pass = Proto<v1::Report>("gpus { index: 0 }");
  for (const std::string& check : ProofChecks("peer-outlier", kAllGpus)) {
    pass = With(pass, absl::StrCat("checks { name: '", check, "' state: RAN } ",
                                   "measurements { check: '", check, "' device: 'gpu0' }"));
  }
  ApplyProof(pass, {}, &hold);
  EXPECT_THAT(hold.validations(), IsEmpty());
}

TEST_F(FollowerTest, FigureWithEndlessTextIsNotKept) {
  v1::Report report = Run("n1", 50);
  *report.add_measurements() = report.measurements(0);
  report.mutable_measurements(1)->set_method(std::string(2000, 'x'));
  rig.Send({report});
  CatchUp();
  EXPECT_EQ(follower->Read([](const Peers& peers) { return peers.series_count(); }), 1);
}

}  // namespace
}  // namespace vitals
