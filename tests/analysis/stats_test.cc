#include "collector/analysis/stats.h"

#include <absl/strings/str_format.h>

#include "checks/report/categories.h"
#include "collector/analysis/analyst.h"
#include "collector/analysis/percentages.h"
#include "tests/analysis/analysis_rig.h"

namespace vitals {
namespace {

v1::Report SampleOf(const std::string& node, double cpu, const std::string& job = "") {
  auto report = Proto<v1::Report>(R"pb(origin: SAMPLE boot_id: "first")pb");
  report.set_node(node);
  report.set_job(job);
  *report.add_measurements() = MakeMeasurement(kUtilization, "cpu", "", cpu);
  return report;
}

// Ends `ended`, if there is one, and begins `name`, as the daemon tells it.
v1::Report PhaseMark(const std::string& job, const std::string& name, double minute,
                     const std::string& ended = "", double ended_start = 0) {
  auto report = Proto<v1::Report>(R"pb(origin: NOTICE node: "n1")pb");
  report.set_job(job);
  if (!ended.empty()) {
    *report.add_phases() =
        Proto<v1::Phase>(absl::StrFormat("name: '%s' start_unix_us: %d end_unix_us: %d", ended,
                                         Minute(ended_start), Minute(minute)));
  }
  *report.add_phases() =
      Proto<v1::Phase>(absl::StrFormat("name: '%s' start_unix_us: %d", name, Minute(minute)));
  return report;
}

// Each row as "resource phase node min-max mean", sorted.
absl::StatusOr<Strings> StatsOf(AnalysisRig& rig, const std::string& query,
                                size_t memory_bytes = kStatsMemoryBytes) {
  Strings rows;
  const auto take = [&](const v1::StatsRow& row) {
    rows.push_back(absl::StrFormat("%s %s %s %g-%g %g", row.resource(), row.phase(), row.node(),
                                   row.min(), row.max(), row.mean()));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ComputeStats(rig.core->log, *rig.follower, Proto<v1::StatsQuery>(query), {},
                               AlwaysWanted, take, memory_bytes));
  std::ranges::sort(rows);
  return rows;
}

TEST(PercentagesTest, AgreesWithSortingAtAnySizeAndMixture) {
  std::mt19937 random(5);
  for (const int count : {1, 2, 3, 20, 101, 1024, 1025, 1026, 5000}) {
    for (const unsigned odd_percent : {0, 3, 50, 100}) {
      Percentages percentages;
      std::vector<double> values;
      for (int i = 0; i < count; ++i) {
        values.push_back(random() % 100 < odd_percent
                             ? std::uniform_real_distribution(-5.0, 120.0)(random)
                             : static_cast<double>(random() % 1001) / 10);
        percentages.Add(values.back());
      }
      std::ranges::sort(values);
      const auto quantile = [&](double share) {
        const double place = share * (count - 1);
        const int below = static_cast<int>(place);
        return values[below] +
               (values[std::min(below + 1, count - 1)] - values[below]) * (place - below);
      };
      v1::StatsRow row;
      std::move(percentages).Describe(&row);
      EXPECT_NEAR(row.mean(), std::ranges::fold_left(values, 0.0, std::plus()) / count, 1e-10);
      EXPECT_EQ(row.min(), values.front());
      EXPECT_EQ(row.max(), values.back());
      EXPECT_NEAR(row.p50(), quantile(0.5), 1e-12);
      EXPECT_NEAR(row.p95(), quantile(0.95), 1e-12);
      EXPECT_NEAR(row.p99(), quantile(0.99), 1e-12);
    }
  }
}

TEST(PercentagesTest, TheAgentsSamplesTakeFourKilobytesHoweverMany) {
  Percentages percentages;
  size_t bytes = 0;
  for (int i = 0; i < 100000; ++i) bytes += percentages.Add(i % 1001 / 10.0);
  EXPECT_EQ(bytes, 4004);
}

TEST(StatsTest, APhaseHoldsItsStartAndNotItsEndAndMayStillBeOpen) {
  AnalysisRig rig;
  rig.At(0, SampleOf("n1", 0));
  rig.At(1, PhaseMark("7", "load", 1));
  rig.At(1, SampleOf("n1", 10));
  rig.At(2, SampleOf("n1", 20));
  rig.At(3, PhaseMark("7", "train", 3, "load", 1));
  rig.At(3, SampleOf("n1", 30));
  rig.At(4, PhaseMark("7", "load", 4, "train", 3));
  rig.At(5, SampleOf("n1", 60));
  rig.At(5, SampleOf("n2", 99));
  EXPECT_THAT(*StatsOf(rig, "by_phase: true"),
              ElementsAre("cpu load n1 10-60 30", "cpu train n1 30-30 30"));
  EXPECT_THAT(*StatsOf(rig, "phases: 'load'"), ElementsAre("cpu  n1 10-60 30"));
  EXPECT_THAT(*StatsOf(rig, absl::StrCat("by_phase: true since_unix_us: ", Minute(2),
                                         " until_unix_us: ", Minute(3))),
              ElementsAre("cpu load n1 20-20 20"));

  // Nothing marks the end of a phase that a reboot cuts short.
  rig.At(9, With(SampleOf("n1", 0), "boot_id: 'second'"));
  rig.At(10, With(SampleOf("n1", 0), "boot_id: 'second'"));
  EXPECT_THAT(*StatsOf(rig, "phases: 'load'"), ElementsAre("cpu  n1 10-60 30"));
}

TEST(StatsTest, AJobOnASharedNodeHasItsOwnTimeGpusAndPhases) {
  AnalysisRig rig;
  const v1::Report node = Healthy("n1", {"A", "B"});
  const auto busy = [&](double first, double second, const std::string& job) {
    v1::Report report = node;
    report.set_job(job);
    *report.add_measurements() = MakeMeasurement(kUtilization, "gpu", "gpu0", first);
    *report.add_measurements() = MakeMeasurement(kUtilization, "gpu", "gpu1", second);
    return report;
  };
  rig.At(0, busy(1, 1, ""));
  rig.At(1, Hook(node, "7", 1, -1, "gpu_minors: 0"));
  rig.At(2, busy(70, 0, "7"));
  rig.At(3, Hook(node, "8", 3, -1, "gpu_minors: 1"));
  rig.At(3, PhaseMark("8", "eval", 3));
  rig.At(4, busy(90, 20, ""));
  rig.At(5, Hook(node, "7", 1, 5));
  rig.At(6, busy(0, 40, "8"));
  EXPECT_THAT(*StatsOf(rig, "job: '7'"), ElementsAre("gpu  n1 70-90 80"));
  EXPECT_THAT(*StatsOf(rig, "job: '7' by_phase: true"), IsEmpty());
  EXPECT_THAT(*StatsOf(rig, "job: '8' by_phase: true"), ElementsAre("gpu eval n1 20-40 30"));
  EXPECT_THAT(*StatsOf(rig, "job: '9'"), IsEmpty());
  EXPECT_THAT(*StatsOf(rig, "resources: 'CPU'"), IsEmpty());
  EXPECT_EQ(StatsOf(rig, "resources: 'disk'").status().message(),
            "'disk' is no resource; there are cpu, gpu, memory, io, network");
}

TEST(StatsTest, LittleMemoryGivesTheSameTableOrAClearRefusal) {
  AnalysisRig rig;
  std::mt19937 random(2);
  std::vector<v1::Report> reports;
  for (int i = 0; i < 1500; ++i) {
    reports.push_back(SampleOf(absl::StrCat("n", random() % 20), random() / 7e7));
  }
  rig.Send(reports);
  const Strings whole = *StatsOf(rig, "");
  EXPECT_EQ(whole.size(), 20);
  EXPECT_EQ(StatsOf(rig, "", 6000).value(), whole);
  EXPECT_THAT(std::string(StatsOf(rig, "", 1000).status().message()), HasSubstr("alone take over"));
}

TEST(ExtentsTest, RangesHoldEveryEntryOfThePeriodAndThinningKeepsToItsLimit) {
  std::mt19937 random(4);
  Extents extents;
  std::vector<std::pair<int64_t, int64_t>> entries;
  for (int64_t i = 0, position = 0; i < 90000; ++i) {
    position += 1 + random() % 6000;
    entries.emplace_back(position, i + random() % 50);
    NoteExtent(position, entries.back().second, entries.back().second, &extents);
  }
  EXPECT_LE(extents.size(), 32768);
  for (const Period period : {Period{100, 200}, Period{40000, 41000}, Period{89000, 99000}}) {
    std::vector<LogRange> ranges = RangesOf(extents, period);
    for (const auto& [position, time] : entries) {
      if (!period.Holds(time)) continue;
      ASSERT_TRUE(std::ranges::any_of(ranges, [&](auto& range) {
        return range.after < position && position <= range.through;
      }));
    }
    const int64_t last = ranges.back().through;
    ASSERT_TRUE(ThinRanges(10000, 100, &ranges));
    int64_t total = 0;
    for (const LogRange& range : ranges) total += range.through - range.after;
    EXPECT_NEAR(total, 10000, 1000);
    EXPECT_EQ(ranges.back().through, last);
  }
}

TEST(ChartTest, ThinsANodesSamplesAndCutsItsPhasesToTheRange) {
  AnalysisRig rig;
  rig.At(0, PhaseMark("7", "train", 0));
  for (int minute = 0; minute < 8; ++minute) {
    rig.At(minute, SampleOf("n1", minute));
    rig.At(minute, SampleOf("n2", 99));
  }
  const auto chart = Analyst(*rig.core).Utilization("n1", absl::FromUnixMicros(Minute(1)),
                                                    absl::FromUnixMicros(Minute(7)), 2);
  ASSERT_OK(chart);
  ASSERT_EQ(chart->series.size(), 1);
  EXPECT_THAT(chart->series[0].points, ElementsAre(testing::FieldsAre(Minute(1), 2, 1, 3),
                                                   testing::FieldsAre(Minute(4), 5, 4, 6)));
  ASSERT_EQ(chart->phases.size(), 1);
  EXPECT_EQ(chart->phases[0].start_unix_us(), Minute(1));
  EXPECT_EQ(chart->phases[0].end_unix_us(), Minute(7));
}

}  // namespace
}  // namespace vitals
