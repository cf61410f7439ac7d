#include "collector/peers/peers.h"

#include <absl/strings/str_cat.h>

#include <random>

#include "checks/report/categories.h"
#include "checks/report/json.h"
#include "collector/view/outliers.h"
#include "tests/peers/simulation/simulation.h"
#include "tests/support/support.h"

namespace vitals {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class PeersTest : public testing::Test {
 protected:
  v1::Report Empty(int node) {
    v1::Report report;
    report.set_node(absl::StrCat("n", node));
    report.set_origin(origin);
    report.set_hardware(hardware);
    return report;
  }
  v1::Report One(int node, double value, const std::string& device = "gpu0") {
    v1::Report report = Empty(node);
    *report.add_measurements() = MakeMeasurement(kHostToDevice, "bandwidth", device, value);
    return report;
  }
  // Pairs within a half of the node run at 300, and the rest at 40.
  v1::Report Pairs(int node, const std::function<double(int, int)>& factor) {
    v1::Report report = Empty(node);
    for (int i = 0; i < 64; ++i) {
      const int from = i / 8, to = i % 8;
      if (from == to) continue;
      const double value = Noisy(from / 4 == to / 4 ? 300 : 40) * factor(from, to);
      v1::Measurement& figure = *report.add_measurements() =
          MakeMeasurement(kPeerToPeer, "bandwidth", absl::StrCat("gpu", from), value);
      figure.set_peer(absl::StrCat("gpu", to));
    }
    return report;
  }
  v1::Report Versions(int node, const std::string& driver, const std::string& vbios = "96.00",
                      const std::string& firmware = "28.39") {
    v1::Report report = Empty(node);
    report.MergeFrom(Proto<v1::Report>(R"pb(
      gpus { index: 0 pci_address: "0000:01:00.0" uuid: "A" }
      infiniband { ports { adapter: "mlx5_0" board_id: "MT_1" } })pb"));
    report.set_driver_version(driver);
    report.mutable_gpus(0)->set_vbios_version(vbios);
    report.mutable_infiniband()->mutable_ports(0)->set_firmware_version(firmware);
    return report;
  }
  double Noisy(double value, double noise = 0.01) {
    return value * std::normal_distribution<double>(1, noise)(random);
  }

  std::vector<std::string> Send(const v1::Report& report) {
    now += 1000000;
    peers->Observe(report, now);
    return peers->Settle();
  }
  // From node 1 on.
  void GoodNodes(int count, double noise = 0.01) {
    for (int node = 1; node <= count; ++node) Send(One(node, Noisy(50, noise)));
  }
  void Clear(const std::string& node) {
    peers->Clear(node, [](const v1::Finding&) { return true; });
    peers->Settle();
  }
  std::vector<std::string> Standing(const std::string& node = "n0") {
    return Summaries(peers->FindingsOf(node));
  }

  std::unique_ptr<Peers> peers = std::make_unique<Peers>();
  v1::Report::Origin origin = v1::Report::CHECK;
  std::string hardware = "8x H100";
  int64_t now = 1800000000000000;
  std::mt19937_64 random{1};
};

TEST_F(PeersTest, EarlyNodeIsJudgedOnceThereAreEnoughPeers) {
  Send(One(0, 45));
  GoodNodes(8);
  EXPECT_THAT(Standing(), IsEmpty());
  EXPECT_THAT(Send(One(9, 50)), ElementsAre("n0"));
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
  EXPECT_THAT(Send(One(10, 50)), IsEmpty());
}

TEST_F(PeersTest, TightCohortDoesNotMakeThreePercentAnOutlier) {
  GoodNodes(30, 0.0001);
  Send(One(0, 48.5));
  Send(One(31, 70));
  EXPECT_THAT(peers->Outliers(), IsEmpty());
}

TEST_F(PeersTest, LooseCohortWidensTheLimit) {
  GoodNodes(100, 0.05);
  Send(One(0, 44));
  EXPECT_THAT(peers->Outliers(), IsEmpty());
}

TEST_F(PeersTest, UnhealthyNeedsFarOutTwiceAndClearsOnAGoodRun) {
  GoodNodes(20);
  Send(One(0, 45));
  Send(One(0, 45));
  v1::Report twice_in_one_run = One(0, 25);
  twice_in_one_run.MergeFrom(One(0, 26));
  Send(twice_in_one_run);
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
  Send(One(0, 25));
  EXPECT_THAT(Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
  v1::Report contended = One(0, 50);
  contended.mutable_measurements(0)->set_not_judged("busy");
  Send(contended);
  Send(One(0, std::nan("")));
  EXPECT_THAT(Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
  Send(One(0, 50));
  EXPECT_THAT(Standing(), IsEmpty());
}

TEST_F(PeersTest, OtherHardwareMethodsAndSizesAreNotPeers) {
  GoodNodes(20);
  v1::Report reports[] = {One(30, 20), One(31, 20), One(32, 20)};
  reports[0].set_hardware("8x A100");
  reports[1].mutable_measurements(0)->set_method("nvbandwidth");
  reports[2].mutable_measurements(0)->set_size_bytes(4096);
  for (const v1::Report& report : reports) Send(report);
  EXPECT_THAT(peers->Outliers(), IsEmpty());
}

TEST_F(PeersTest, TwoModelsUnderOneNameAreNotOutliers) {
  hardware = "";
  for (int node = 1; node <= 60; ++node) Send(One(node, Noisy(node % 3 == 0 ? 25 : 50)));
  EXPECT_THAT(peers->Outliers(), IsEmpty());
  for (int run = 0; run < 2; ++run) {
    Send(One(0, 22));
    Send(One(61, 35));
  }
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
  EXPECT_THAT(Standing("n61"), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(PeersTest, SmallGroupThatWasAlwaysSlowerIsNeverUnhealthy) {
  GoodNodes(60);
  for (int i = 0; i < 12; ++i) Send(One(100 + i % 6, Noisy(25)));
  EXPECT_THAT(Standing("n100"), ElementsAre("degraded peer-outlier gpu0"));
  for (int run = 0; run < 2; ++run) Send(One(1, 25));
  EXPECT_THAT(Standing("n1"), ElementsAre("unhealthy peer-outlier gpu0"));
}

TEST_F(PeersTest, DevicesWithDifferentNumbersArePooled) {
  for (int node = 1; node < 24; ++node) Send(One(node, Noisy(50), absl::StrCat("gpu", node % 8)));
  Send(One(0, 40, "gpu5"));
  ASSERT_THAT(peers->Outliers(), SizeIs(1));
  EXPECT_EQ(peers->Outliers()[0].device(), "gpu5");
}

TEST_F(PeersTest, OneBadGpuIsOneFinding) {
  for (int node = 0; node < 12; ++node) {
    v1::Report report = Pairs(node, [](int, int) { return 1; });
    *report.add_measurements() = MakeMeasurement(kAllReduce, "bus_bandwidth", "", 400);
    Send(report);
  }
  EXPECT_THAT(peers->Outliers(), IsEmpty());
  v1::Report report = Pairs(0, [](int from, int to) { return from == 3 || to == 3 ? 0.8 : 1; });
  *report.add_measurements() = MakeMeasurement(kAllReduce, "bus_bandwidth", "", 320);
  Send(report);
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu3"));
  ASSERT_THAT(peers->Outliers(), SizeIs(1));
  EXPECT_EQ(peers->Outliers()[0].figures(), 14);

  Send(Pairs(1, [](int, int) { return 0.8; }));
  EXPECT_THAT(Standing("n1"), ElementsAre("degraded peer-outlier"));
  Send(Pairs(2, [](int from, int to) { return from + to == 1 ? 40.0 / 300 : 1; }));
  EXPECT_THAT(Standing("n2"), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(PeersTest, SitesOwnCategoryIsJudgedByItsUnit) {
  const auto latency = [&](int node, double value) {
    v1::Report report = One(node, value, "");
    report.mutable_measurements(0)->set_category("LATENCY");
    report.mutable_measurements(0)->set_unit("us");
    Send(report);
  };
  for (int node = 1; node < 20; ++node) latency(node, node == 1 ? 1 : 2);
  latency(0, 3);
  ASSERT_THAT(peers->Outliers(), SizeIs(1));
  EXPECT_EQ(OutlierMessage(peers->Outliers()[0]), "LATENCY 3 us, 50% over its peers' 2");
}

TEST_F(PeersTest, ImportedPeersNeverMakeALiveFigureUnhealthy) {
  origin = v1::Report::IMPORT;
  GoodNodes(20);
  origin = v1::Report::CHECK;
  for (int run = 0; run < 3; ++run) Send(One(0, 25));
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
  GoodNodes(9);
  EXPECT_THAT(Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
}

TEST_F(PeersTest, SitesLiveCheckIsAtMostDegraded) {
  GoodNodes(20);
  v1::Report report = One(0, 25);
  report.mutable_measurements(0)->set_check("ours");
  for (int run = 0; run < 3; ++run) Send(report);
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(PeersTest, UnhealthyOutlastsNoiseAndAChangeOfSize) {
  GoodNodes(20, 0.001);
  for (const double value : {37, 37, 38}) Send(One(0, value));
  v1::Report resized = One(0, 37);
  resized.mutable_measurements(0)->set_size_bytes(4096);
  Send(resized);
  EXPECT_THAT(Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
  Send(One(0, 45));
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(PeersTest, SettingThatSlowsManyNodesAlikeCondemnsNone) {
  GoodNodes(200);
  for (int node = 1; node <= 30; ++node) {
    for (int run = 0; run < 2; ++run) Send(One(node, Noisy(30)));
  }
  const std::vector<v1::Outlier> rows = peers->Outliers();
  EXPECT_THAT(rows, SizeIs(30));
  EXPECT_EQ(std::ranges::count(rows, v1::UNHEALTHY, &v1::Outlier::verdict), 0);
}

TEST_F(PeersTest, DriverThatMovesAFigureCondemnsNeitherTheFirstNodesNorTheLast) {
  for (const double moved : {30, 80}) {
    peers = std::make_unique<Peers>();
    const auto twice = [&](int node, double value, const char* driver) {
      v1::Report report = One(node, value);
      report.set_driver_version(driver);
      for (int run = 0; run < 2; ++run) Send(report);
      return std::ranges::count(peers->Outliers(), v1::UNHEALTHY, &v1::Outlier::verdict);
    };
    for (int node = 0; node < 40; ++node) twice(node, Noisy(50), "580");
    Send(Versions(39, "590"));  // It has the driver, and is too busy to be measured.
    for (int node = 0; node < 39; ++node) EXPECT_EQ(twice(node, Noisy(moved), "590"), 0) << node;
    EXPECT_EQ(twice(0, moved / 2, "590"), 1);
  }
}

TEST_F(PeersTest, NodeThatItsPeersLeftBehindIsOnlyDegraded) {
  for (int run = 0; run < 2; ++run) Send(One(0, 50));
  GoodNodes(20);
  for (int node = 1; node <= 20; ++node) Send(One(node, Noisy(80)));
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(PeersTest, LoneNodeWithAnotherCpuIsOnlyDegraded) {
  for (int node = 0; node < 20; ++node) {
    v1::Report quick = Empty(node);
    quick.mutable_host()->set_cpu_model(node == 0 ? "Xeon" : "EPYC");
    Send(quick);
    for (int run = 0; run < 2; ++run) Send(One(node, node < 2 ? 30 : 50));
  }
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
  EXPECT_THAT(Standing("n1"), ElementsAre("unhealthy peer-outlier gpu0"));
}

TEST_F(PeersTest, ToolsFigureFromUnnamedHardwareIsUnhealthyOnlyIfItFell) {
  hardware = "";
  for (int i = 0; i < 60; ++i) {
    v1::Report report = One(i % 20, i % 20 == 0 || (i % 20 == 1 && i > 1) ? 30 : 50);
    report.mutable_measurements(0)->set_method("vitals");
    Send(report);
  }
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
  EXPECT_THAT(Standing("n1"), ElementsAre("unhealthy peer-outlier gpu0"));
}

TEST_F(PeersTest, CopiesBesideABusyGpuNeitherCondemnNorConfirm) {
  GoodNodes(20);
  v1::Report beside = One(0, 25);
  *beside.add_statements() =
      Proto<v1::Statement>(R"(check: "gpu-bandwidth" code: "gpu-not-tested" device: "gpu1")");
  for (const v1::Report& report : {beside, beside, One(0, 25)}) {
    Send(report);
    EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
  }
  Send(One(0, 25));
  EXPECT_THAT(Standing(), ElementsAre("unhealthy peer-outlier gpu0"));
}

TEST_F(PeersTest, FilesFromBeforeALiveRunSayNothingOfTheDevice) {
  GoodNodes(20);
  origin = v1::Report::IMPORT;
  for (const int64_t time : {1000, 2000}) {
    v1::Report old = One(1, 25);
    old.set_time_unix_us(time);
    Send(old);
  }
  EXPECT_THAT(Standing("n1"), IsEmpty());
  Send(One(1, 25));
  EXPECT_THAT(Standing("n1"), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(PeersTest, SlowNodesAreOutliersUntilTheyAreAFifth) {
  for (const int count : {25, 40, 60}) {
    peers = std::make_unique<Peers>();
    GoodNodes(count);
    for (int slow = 1; slow <= count / 5; ++slow) {
      Send(One(slow, Noisy(43)));
      EXPECT_THAT(peers->Outliers(), SizeIs(slow < count / 5 ? slow : 0)) << count;
    }
  }
}

TEST_F(PeersTest, ScatteredFaultsAreNotAMode) {
  GoodNodes(15);
  for (int node = 21; node <= 25; ++node) Send(One(node, 38 - 6 * (node - 21)));
  EXPECT_THAT(peers->Outliers(), SizeIs(5));
}

TEST_F(PeersTest, AdapterClearsWhicheverGpuItIsTriedWith) {
  const auto write = [&](int node, double value, const char* gpu) {
    v1::Report report = Empty(node);
    *report.add_measurements() = MakeMeasurement(kIbWriteGdr, "bandwidth", "mlx5_0", value);
    report.mutable_measurements(0)->set_peer(gpu);
    Send(report);
  };
  for (int node = 0; node < 12; ++node) write(node, node == 0 ? 340 : 390, "gpu0");
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier mlx5_0"));
  write(0, 390, "gpu1");
  EXPECT_THAT(Standing(), IsEmpty());
}

TEST_F(PeersTest, ImportNeitherClearsNorConfirmsALiveFinding) {
  GoodNodes(20);
  Send(One(0, 25));
  origin = v1::Report::IMPORT;
  for (const double value : {25, 25, 50}) {
    Send(One(0, value));
    EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
  }
}

TEST_F(PeersTest, OlderOrRepeatedFileIsNotANewRun) {
  origin = v1::Report::IMPORT;
  GoodNodes(20);
  v1::Report slow = One(0, 25), old = One(0, 50);
  slow.set_time_unix_us(2000);
  old.set_time_unix_us(1000);
  for (const v1::Report& report : {slow, slow, old}) Send(report);
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-outlier gpu0"));
}

TEST_F(PeersTest, FindingOutlivesItsPeersButNotItsGpu) {
  GoodNodes(12);
  v1::Report inventory = Versions(0, "580");
  Send(inventory);
  Send(One(0, 40));
  for (int node = 1; node <= 12; ++node) peers->Forget(absl::StrCat("n", node));
  Send(One(0, 40));
  EXPECT_EQ(peers->FindingsOf("n0").at(0).device_key(), "0000:01:00.0");
  inventory.mutable_gpus(0)->set_uuid("B");
  Send(inventory);
  EXPECT_THAT(Standing(), IsEmpty());
}

TEST_F(PeersTest, DriftNeedsNoPeersButTwoRuns) {
  for (const double value : {50.0, 50.2, 49.9, 50.1, 50.0, 40.0, 50.0, 46.0}) Send(One(0, value));
  EXPECT_THAT(Standing(), IsEmpty());
  Send(One(0, 45.5));
  EXPECT_THAT(Standing(), ElementsAre("degraded peer-drift gpu0"));
  EXPECT_EQ(peers->FindingsOf("n0").at(0).message(),
            "GPU_BW_HTD 45.5 GB/s, 9% under its own earlier 50");
  Clear("n0");
  for (int run = 0; run < 8; ++run) Send(One(0, 45.5));
  EXPECT_THAT(Standing(), IsEmpty());
}

TEST_F(PeersTest, SkewIsTheMinorityAndPausesDuringAnUpgrade) {
  Send(Versions(0, "570", "95.00", "28.01"));
  for (int node = 1; node < 9; ++node) Send(Versions(node, "580"));
  EXPECT_THAT(Standing(), IsEmpty());
  for (int node = 9; node < 20; ++node) Send(Versions(node, "580"));
  EXPECT_THAT(Standing(), ElementsAre("degraded driver-skew", "degraded vbios-skew gpu0",
                                      "degraded firmware-skew mlx5_0"));
  EXPECT_EQ(peers->FindingsOf("n0").at(0).message(), "570, where most like nodes have 580");
  Clear("n0");
  Send(Versions(0, "570", "95.00", "28.01"));
  EXPECT_THAT(Standing(), IsEmpty());

  for (int node = 1; node < 10; ++node) Send(Versions(node, "590"));
  EXPECT_THAT(Standing("n1"), IsEmpty());
  for (int node = 10; node < 19; ++node) Send(Versions(node, "590"));
  EXPECT_THAT(Standing("n19"), ElementsAre("degraded driver-skew"));
  Send(Versions(1, "580"));  // A dictionary that has been seen before.
  EXPECT_THAT(Standing("n1"), ElementsAre("degraded driver-skew"));
}

TEST_F(PeersTest, PlacementAndRowGiveTheMedian) {
  for (int node = 0; node <= 20; ++node) Send(One(node, node == 0 ? 40 : 49 + node * 0.1));
  const v1::Placement placement = peers->Placements("n15").at(0);
  EXPECT_EQ(placement.peers(), 21);
  EXPECT_EQ(placement.peer_median(), 50);
  EXPECT_NEAR(placement.percentile(), 75, 0.01);
  EXPECT_THAT(ToJson(peers->Outliers().at(0)),
              testing::AllOf(HasSubstr(R"("node":"n0","device":"gpu0","category":"GPU_BW_HTD")"),
                             HasSubstr(R"("value":40)"), HasSubstr(R"("peer_median":50)")));
  const std::string text = OutliersText(peers->Outliers(), absl::FromUnixMicros(now), false);
  EXPECT_THAT(text, HasSubstr("1 outlier on 1 node\n"));
  EXPECT_THAT(text, HasSubstr("20% under its peers' 50\n"));
}

// With enough figures that the statistics are sometimes a few runs old.
TEST_F(PeersTest, RestartsChangeNothing) {
  const auto answers = [](const Peers& of, const std::string& node) {
    std::string text;
    for (const v1::Outlier& row : of.Outliers()) text += row.SerializeAsString();
    for (const v1::Placement& figure : of.Placements(node)) text += figure.SerializeAsString();
    for (const v1::Finding& finding : of.FindingsOf(node)) text += finding.SerializeAsString();
    return absl::StrCat(text, of.wanted_runs().size());
  };
  Peers steady;
  int changes = 0;
  for (int step = 0; step < 1000; ++step) {
    const int node = static_cast<int>(random() % 40);
    origin = random() % 4 == 0 ? v1::Report::IMPORT : v1::Report::CHECK;
    const bool odd = random() % 8 == 0;
    v1::Report report = Versions(node, odd ? "570" : "580");
    for (int gpu = 0; gpu < 8; ++gpu) {
      const bool slow = gpu == node % 3 && (odd || node == 0);
      report.MergeFrom(One(node, Noisy(slow ? 30 : 50, 0.02), absl::StrCat("gpu", gpu)));
    }
    if (random() % 40 == 0) report.mutable_gpus(0)->set_uuid("B");
    const int operation = static_cast<int>(random() % 60);
    now += 1000000;
    for (Peers* one : {peers.get(), &steady}) {
      if (operation == 0) one->Forget(report.node());
      if (operation == 1) one->Clear(report.node(), [](const v1::Finding&) { return true; });
      if (operation > 1) one->Observe(report, now);
    }
    const std::vector<std::string> changed = steady.Settle();
    ASSERT_EQ(peers->Settle(), changed) << step;
    changes += static_cast<int>(changed.size());
    if (step % 7 == 0) {
      const v1::PeersState state = std::exchange(peers, std::make_unique<Peers>())->Save();
      ASSERT_OK(peers->Restore(state));
    }
    ASSERT_TRUE(answers(*peers, report.node()) == answers(steady, report.node())) << step;
  }
  EXPECT_GT(changes, 100);
}

TEST_F(PeersTest, NewerOrDamagedStateIsRefused) {
  GoodNodes(1);
  v1::PeersState state = peers->Save();
  state.clear_cohorts();
  EXPECT_THAT(std::string(Peers().Restore(state).message()), HasSubstr("damaged"));
  state.set_version(99);
  EXPECT_THAT(std::string(Peers().Restore(state).message()), HasSubstr("version 99"));
}

TEST(SimulationTest, SmallFleetIsJudgedRightly) {
  const SimulationScore score = Simulate(1, 200, 15);
  EXPECT_GT(score.faults, 15);
  EXPECT_THAT(score.missed, IsEmpty());
  EXPECT_THAT(score.spared, IsEmpty());
  EXPECT_THAT(score.mistaken, IsEmpty());
  EXPECT_THAT(score.condemned, IsEmpty());
  EXPECT_THAT(score.uncleared, IsEmpty());
  EXPECT_TRUE(score.shared_cause_found);
  EXPECT_EQ(score.other_incidents, 0);
}

}  // namespace
}  // namespace vitals
