#include <absl/strings/ascii.h>

#include <algorithm>

#include "tests/collector/rig.h"

namespace vitals {
namespace {

TEST(FleetTest, FindingStandsUntilThatCheckPassesOnThatDevice) {
  Rig rig;
  rig.Send({GpuRun("n1", "pF")});
  rig.Send({GpuRun("n1", "p-"), GpuRun("n2", "pp"), Proto<v1::Report>(R"pb(
              node: "n1"
              origin: CHECK
              checks {
                name: "host"
                state: RAN
                covered {}
              }
            )pb")});
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy ecc gpu1"));
  rig.Send({GpuRun("n1", "-p")});
  EXPECT_EQ(rig.Node().verdict(), v1::HEALTHY);
  EXPECT_THAT(rig.Events(),
              ElementsAre("n1 JOINED unhealthy", "n2 JOINED healthy", "n1 CHANGED healthy"));
}

TEST(FleetTest, RepeatedFindingIsOneEvent) {
  Rig rig;
  rig.Send({GpuRun("n1", "p"), GpuRun("n1", "p"), GpuRun("n1", "F"), GpuRun("n1", "F")});
  EXPECT_THAT(rig.Events(), ElementsAre("n1 JOINED healthy", "n1 CHANGED unhealthy"));
}

TEST(FleetTest, NodeOnWhichNothingRanIsNotHealthy) {
  Rig rig;
  rig.Send({Proto<v1::Report>(R"pb(node: "n1" origin: SAMPLE)pb"),
            Proto<v1::Report>(R"pb(node: "n1"
                                   checks { name: "gpu" state: SKIPPED })pb")});
  EXPECT_THAT(rig.Standing(), ElementsAre("unknown nothing-ran"));
  rig.Send({GpuRun("n1", "p")});
  EXPECT_EQ(rig.Node().verdict(), v1::HEALTHY);
}

TEST(FleetTest, ReplacedGpuTakesItsFindingsWithIt) {
  Rig rig;
  v1::Report faulty = GpuRun("n1", "F");
  faulty.mutable_findings(0)->set_uuid("GPU-a");
  rig.Send({faulty, With(GpuRun("n1", "-"), R"pb(gpus { pci_address: "gpu0" uuid: "GPU-a" })pb")});
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy ecc gpu0"));
  rig.Send({With(GpuRun("n1", "-"), R"pb(gpus { pci_address: "gpu0" uuid: "GPU-b" })pb")});
  EXPECT_THAT(rig.Standing(), IsEmpty());
}

TEST(FleetTest, ClearEndsWhatItCoversAndNamesWho) {
  Rig rig;
  rig.Send({GpuRun("n1", "FF"), Proto<v1::Report>(R"pb(
              node: "n1"
              origin: CLEAR
              cleared { device_keys: "gpu0" }
              cleared_by: "root"
            )pb")});
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy ecc gpu1"));
  const v1::Event event = rig.store->ReadEvents({})->back();
  EXPECT_EQ(event.by(), "root");
  EXPECT_THAT(Summaries(event.ended()), ElementsAre("unhealthy ecc gpu0"));
}

TEST(FleetTest, ForgottenNodeKeepsItsReportsAndCanJoinAgain) {
  Rig rig;
  rig.Send({GpuRun("n1", "F")});
  rig.Record({Proto<v1::Action>(R"pb(kind: FORGET node: "n1")pb")});
  ASSERT_OK(rig.Restart());
  EXPECT_THAT(rig.fleet->Summaries(), IsEmpty());
  EXPECT_THAT(rig.Ids(), ElementsAre("spool-1"));
  rig.Send({GpuRun("n1", "-p")});
  EXPECT_EQ(rig.Events().back(), "n1 JOINED healthy");
}

TEST(FleetTest, ReportsThatASpoolGaveUpAreAnEvent) {
  Rig rig;
  rig.Send({GpuRun("n1", "p"), With(GpuRun("n1", "p"), "dropped_reports: 7")});
  EXPECT_EQ(rig.store->ReadEvents({})->back().dropped_reports(), 7);
}

TEST(FleetTest, RebootsAndAnOldBootsLateReportsAreNotASharedName) {
  Rig rig;
  const auto from = [](char boot) {
    return With(GpuRun("n1", "p"), absl::StrCat("boot_id: '", std::string(1, boot), "'"));
  };
  for (const char boot : std::string("aabbccbbccdd")) rig.Send({from(boot)});
  EXPECT_THAT(rig.Events(), ElementsAre("n1 JOINED healthy"));
  for (const char boot : std::string("xdxd")) rig.Send({from(boot)});
  EXPECT_EQ(rig.Node().verdict(), v1::UNKNOWN);
  rig.Send(std::vector(10, from('d')));
  EXPECT_EQ(rig.Node().verdict(), v1::HEALTHY);
}

TEST(FleetTest, SecondMachineThatSeldomReportsIsStillASharedName) {
  // A letter is a report from that boot, and a capital is twenty.
  const auto events_after = [](const std::string& boots) {
    Rig rig;
    for (const char boot : boots) {
      v1::Report report = GpuRun("n1", "p");
      report.set_boot_id(std::string(1, absl::ascii_tolower(boot)));
      rig.Send(std::vector(absl::ascii_isupper(boot) ? 20 : 1, report));
    }
    return rig.Events();
  };
  EXPECT_THAT(events_after("AxAxa"), ElementsAre("n1 JOINED healthy", "n1 CHANGED unknown"));
  // After each reboot, a report of the boot before comes late.
  EXPECT_THAT(events_after("ABaBCbCDcD"), ElementsAre("n1 JOINED healthy"));
}

TEST(FleetTest, WhatStandsNeverOutgrowsOneReport) {
  Rig rig;
  rig.Send({GpuRun("n1", "F")});
  for (int i = 0; i < 8; ++i) {
    v1::Report report =
        With(GpuRun("n1", ""), absl::StrCat("findings { verdict: DEGRADED code: 'c", i, "' }"));
    report.mutable_findings(0)->set_message(std::string(kMaxReportBytes / 3, 'x'));
    rig.Send({report});
  }
  EXPECT_EQ(rig.Node().findings_size(), 4);
  EXPECT_EQ(rig.Node().verdict(), v1::UNHEALTHY);
}

TEST(OrderTest, LiveReportsCountBySequenceWhateverTheirClock) {
  Rig rig;
  rig.Send({GpuRun("n1", "p", v1::Report::CHECK, kTestStart + absl::Hours(9000)),
            GpuRun("n1", "F", v1::Report::CHECK, absl::FromUnixSeconds(1))});
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy ecc gpu0"));
}

TEST(OrderTest, NewSpoolSupersedesThoughItsSequenceStartsAgain) {
  Rig rig;
  rig.Send({GpuRun("n1", "p"), GpuRun("n1", "p")});
  ASSERT_OK(rig.Deliver(TestSpool("reinstalled").Pack({GpuRun("n1", "F")})));
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy ecc gpu0"));
}

TEST(OrderTest, ImportFromTheFutureDoesNotOutrankLaterOnes) {
  Rig rig;
  rig.Send({GpuImport("p", -absl::Hours(9000))});
  rig.now += absl::Hours(2);
  rig.Send({GpuImport("F", -absl::Hours(1))});
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy ecc gpu0"));
}

TEST(OrderTest, HardwareIsTheNewestImportsUntilTheNodeReports) {
  Rig rig;
  rig.Send({With(GpuImport("p", absl::Hours(3)), "hardware: '8x A100'"),
            With(GpuImport("p", absl::Hours(1)), "hardware: '8x H100'"),
            With(GpuImport("p", absl::Hours(2)), "hardware: '8x V100'")});
  EXPECT_EQ(rig.Node().hardware(), "8x H100");
  rig.Send({With(GpuRun("n1", "p"), "hardware: '8x B200'"),
            With(GpuImport("p", absl::ZeroDuration()), "hardware: '8x V100'")});
  EXPECT_EQ(rig.Node().hardware(), "8x B200");
}

TEST(OrderTest, LivePassEndsAnImportedFinding) {
  Rig rig;
  rig.Send({GpuImport("FF", absl::Hours(1)), GpuRun("n1", "p-")});
  EXPECT_THAT(rig.Standing(), ElementsAre("unhealthy ecc gpu1"));
}

TEST(OrderTest, WhatAnImportStatesNeverPassesForLive) {
  Rig rig;
  v1::Report report = GpuImport("F", absl::Hours(1));
  report.mutable_findings(0)->clear_imported();
  rig.Send({report});
  EXPECT_TRUE(rig.Node().findings(0).imported());
}

TEST(OrderPropertyTest, ImportsInAnyOrderGiveWhatTimeOrderGives) {
  std::mt19937 random(1);
  Rig rig;
  for (int round = 0; round < 100; ++round) {
    const std::string node = absl::StrCat("n", round);
    Strings runs(1 + random() % 7);
    std::vector<v1::Report> reports;
    for (std::string& gpus : runs) {
      gpus = RandomGpus(random);
      const absl::Time time = kTestStart - absl::Hours(100 - std::ssize(reports));
      reports.push_back(GpuRun(node, gpus, v1::Report::IMPORT, time));
    }
    reports.push_back(v1::Report(reports[random() % reports.size()]));  // Imported twice.
    std::shuffle(reports.begin(), reports.end(), random);
    rig.Send(reports);
    ASSERT_EQ(rig.Standing(node), StandingAfter(runs)) << testing::PrintToString(runs);
  }
}

TEST(OrderPropertyTest, ImportsNeverChangeWhichLiveFindingsStand) {
  std::mt19937 random(2);
  Rig rig;
  Strings live_runs;
  for (int step = 0; step < 200; ++step) {
    rig.now += absl::Minutes(1);
    if (random() % 3 == 0) {
      rig.Send({GpuRun("n1", live_runs.emplace_back(RandomGpus(random)))});
    } else {
      rig.Send({GpuImport(RandomGpus(random), absl::Minutes(100) - absl::Minutes(random() % 500))});
    }
    Findings live;
    const v1::NodeSummary node = rig.Node();
    for (const v1::Finding& finding : node.findings()) {
      if (!finding.imported()) *live.Add() = finding;
    }
    ASSERT_EQ(Summaries(live), StandingAfter(live_runs)) << "step " << step;
  }
}

TEST(DescribeNodeTest, KeepsTheNewestOfEachFigure) {
  const auto figure = [](v1::Report report, const char* category, const char* device, int value) {
    return With(std::move(report), absl::StrCat("measurements { category: '", category,
                                                "' device: '", device, "' value: ", value, " }"));
  };
  Rig rig;
  rig.Send({figure(figure(GpuRun("n1", "p"), "HTD", "gpu0", 50), "HTD", "gpu1", 51),
            figure(GpuRun("n1", "p"), "STREAM", "", 9)});
  rig.now += absl::Hours(1);
  rig.Send({figure(GpuRun("n1", "p"), "HTD", "gpu1", 13),
            With(GpuRun("n1", "p"), "driver_version: '580' gpus { uuid: 'GPU-a' }"),
            figure(GpuImport("p", absl::Hours(5)), "STREAM", "", 1), GpuRun("n1", "p")});
  const v1::NodeDetail detail = DescribeNode(*rig.fleet, *rig.store, "n1").value();
  Strings figures;
  for (const v1::Measurement& one : detail.measurements()) {
    figures.push_back(absl::StrCat(one.category(), " ", one.device(), " ", one.value()));
  }
  EXPECT_THAT(figures, ElementsAre("HTD gpu0 50", "HTD gpu1 13", "STREAM  9"));
  EXPECT_EQ(detail.driver_version(), "580");
  EXPECT_TRUE(absl::IsNotFound(DescribeNode(*rig.fleet, *rig.store, "n2").status()));
}

}  // namespace
}  // namespace vitals
