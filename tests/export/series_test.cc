#include <absl/algorithm/container.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <cmath>

#include "collector/export/series/figure_families.h"
#include "collector/export/series/fleet_series.h"
#include "tests/export/export_rig.h"

namespace vitals::telemetry {
namespace {

class SeriesTest : public ::testing::Test {
 protected:
  // The lines of a scrape that start so, less that start.
  Strings Scrape(const std::string& start) {
    const std::vector<v1::NodeSummary> nodes = rig.fleet->Summaries();
    Samples samples;
    newest.AddTo(nodes, &samples);
    AddFleetSeries(nodes, *rig.fleet->controls(), &samples);
    Strings lines;
    for (absl::string_view line : absl::StrSplit(samples.Text(), '\n')) {
      if (absl::ConsumePrefix(&line, "vitals_" + start)) lines.emplace_back(line);
    }
    absl::c_sort(lines);
    return lines;
  }

  ExportRig rig;
  FigureReader reader;
  NewestFigures newest{rig.core(), reader};
};

std::string CopyRate(int gpu, double value, const std::string& more = "") {
  return absl::StrCat(R"(measurements { category: "GPU_BW_HTD" name: "bandwidth" device: "gpu)",
                      gpu, R"(" check: "gpu-bandwidth" value: )", value, " ", more, "}");
}

constexpr char kTwoGpus[] = R"pb(gpus { index: 0 uuid: "A" temperature_celsius: 30 }
                                 gpus { index: 1 uuid: "B" temperature_celsius: 31 })pb";

TEST_F(SeriesTest, NumbersAreEachReportsOwnThoughTheyShareADictionary) {
  for (const int mhz : {1980, 345, 0}) {
    rig.Check(
        absl::StrCat("gpus { index: 0 sm_clock_mhz: ", mhz, " power_draw_watts: ", mhz, ".5 }"));
    EXPECT_THAT(Scrape("gpu_sm_clock_hertz"),
                ElementsAre(absl::StrCat(R"({node="n1",device="gpu0"} )", mhz * int64_t{1000000})));
    EXPECT_THAT(Scrape("gpu_power_watts"),
                ElementsAre(absl::StrCat(R"({node="n1",device="gpu0"} )", mhz, ".5")));
    EXPECT_THAT(Scrape("gpu_temperature"), IsEmpty());  // Not reported is not zero.
  }
}

TEST_F(SeriesTest, AGpuThatIsGoneKeepsItsBenchmarkButHasNoReadings) {
  rig.Check(kTwoGpus + CopyRate(0, 50) + CopyRate(1, 51));
  rig.Check("gpus { index: 0 temperature_celsius: 40 }" + CopyRate(0, 52));
  EXPECT_THAT(Scrape("gpu_temperature_celsius"), ElementsAre(R"({node="n1",device="gpu0"} 40)"));
  EXPECT_THAT(Scrape("gpu_h2d_bytes_per_second"),
              ElementsAre(R"({node="n1",device="gpu0"} 52000000000)",
                          R"({node="n1",device="gpu1"} 51000000000)"));
}

TEST_F(SeriesTest, NoSeriesIsScrapedTwice) {
  const std::string site =
      R"(measurements { category: "X" value: 1 name: ")" + std::string(300, 'x');
  rig.Check(CopyRate(0, 2, "time_unix_us: 9000000") + CopyRate(0, 1, "time_unix_us: 8000000") +
            site + "a\" }" + site + "b\" } gpus {} gpus {}");
  EXPECT_THAT(Scrape("gpu_h2d"), ElementsAre(HasSubstr("} 2000000000")));
  EXPECT_THAT(Scrape("measurement_timestamp_seconds"), Contains(HasSubstr("HTD\"} 9")));
  EXPECT_EQ(Scrape("site_measurement").size(), 1);
  EXPECT_EQ(Scrape("gpu_info").size(), 1);
}

TEST_F(SeriesTest, ANodesSeriesAreBoundedAndTheRestCounted) {
  for (const char* category : {"A", "B"}) {
    std::string fields;
    for (int i = 0; i < 5000; ++i) {
      absl::StrAppend(&fields, "measurements { category: '", category, "' value: 1 name: '", i,
                      "' }");
    }
    rig.Check(fields);
  }
  EXPECT_EQ(Scrape("site_measurement").size(), kMaxSeriesPerNode - 1);
  EXPECT_THAT(Scrape("figures_omitted"), ElementsAre(" 5906"));  // With A's time.
}

TEST_F(SeriesTest, OneNodesCodesAreBoundedAndCrowdOutNoOthers) {
  std::string fields;
  for (int i = 0; i < 1000; ++i) {
    absl::StrAppend(&fields, "findings { check: 'gpu' verdict: UNHEALTHY code: 'c", i, "' }");
  }
  rig.Check(fields);
  const std::string alike = "findings { verdict: DEGRADED code: '" + std::string(300, 'x');
  rig.Check(alike + "a' }" + alike + "b' }", "n2");
  EXPECT_EQ(Scrape("nodes_with_finding").size(), 33);
  EXPECT_THAT(Scrape("nodes_with_finding{code=\"x"), ElementsAre(HasSubstr("degraded\"} 1")));
  EXPECT_THAT(Scrape("node_findings{node=\"n2"), ElementsAre(HasSubstr("degraded\"} 2")));
}

TEST_F(SeriesTest, LinkCountersAreThoseOfTheNewestReadingAndNeverGoBack) {
  for (const int count : {7, 900}) {
    rig.Check(absl::StrCat(
        kTwoGpus, CopyRate(0, 50), "nvlink { gpus { index: 1 crc_errors: ", count,
        " replay_errors: 0 } } infiniband { ports { adapter: 'mlx5_0' number: 2 ",
        "counters { name: 'unread' } counters { name: 'symbol_error' value: ", count + 1,
        " } } }"));
  }
  EXPECT_THAT(Scrape("nvlink_errors_total"),
              ElementsAre(R"({node="n1",device="gpu1",counter="crc"} 900)",
                          R"({node="n1",device="gpu1",counter="replay"} 0)"));
  EXPECT_THAT(Scrape("ib_errors_total"),
              ElementsAre(R"({node="n1",device="mlx5_0:2",counter="symbol_error"} 901)"));
  // The report before still holds the newest copy rate.
  rig.Check(kTwoGpus + std::string("nvlink { gpus { index: 0 crc_errors: 1 } }"));
  EXPECT_THAT(Scrape("nvlink_errors_total"),
              ElementsAre(R"({node="n1",device="gpu0",counter="crc"} 1)"));
}

TEST_F(SeriesTest, ADamagedReportHidesOnlyItself) {
  for (const char* node : {"n1", "n2", "n3"}) rig.Check(CopyRate(0, 50), node);
  rig.Sql("UPDATE log SET body = x'ff' WHERE position = 2");
  EXPECT_THAT(Scrape("gpu_h2d"), ElementsAre(HasSubstr("n1"), HasSubstr("n3")));
  EXPECT_THAT(Scrape("store_readable"), ElementsAre(" 0"));
}

TEST_F(SeriesTest, AScrapeDoesNotReadWhatWasPreloaded) {
  rig.Check(CopyRate(0, 50));
  newest.Preload({});
  rig.Sql("DELETE FROM log");
  EXPECT_THAT(Scrape("gpu_h2d"), ElementsAre(HasSubstr("} 50000000000")));
}

TEST_F(SeriesTest, EachGpuKeepsItsOwnLastDeepPassUntilItIsReplaced) {
  const std::string deep = kTwoGpus + std::string("checks { name: 'gpu-bandwidth' state: RAN }");
  const auto passes = [](absl::Time first, absl::Time second) {
    return ElementsAre(absl::StrCat(R"({node="n1",device="gpu0"} )", absl::ToUnixSeconds(first)),
                       absl::StrCat(R"({node="n1",device="gpu1"} )", absl::ToUnixSeconds(second)));
  };
  const auto scraped = [&] { return Scrape(kGpuLastDeepPass.name); };
  rig.Check(deep + CopyRate(0, 50));  // The other is busy.
  EXPECT_THAT(scraped(), passes(rig.now, absl::UnixEpoch()));
  rig.Check(deep + CopyRate(0, 50) + CopyRate(1, 50));
  const absl::Time both = rig.now;
  rig.Check(
      deep + CopyRate(0, 50) + CopyRate(1, 5) +
      "findings { check: 'gpu-bandwidth' code: 'slow' verdict: UNHEALTHY device_key: 'gpu1' }");
  const absl::Time one = rig.now;
  EXPECT_THAT(scraped(), passes(one, both));
  rig.Check(deep + CopyRate(0, 50) + CopyRate(1, 50) + "origin: IMPORT");
  EXPECT_THAT(scraped(), passes(one, both));
  rig.Check("gpus { index: 0 uuid: 'A' } gpus { index: 1 uuid: 'new' }");
  EXPECT_THAT(scraped(), passes(one, absl::UnixEpoch()));
}

TEST(ExpositionTest, SpellsSpecialValuesAndKeepsAFamilyTogether) {
  static constexpr Family kA = {"a", "First."}, kB = {"b_total", "Second."};
  Samples samples;
  samples.Add(kA, std::nan(""), {{"x", "\"\\\n\t"}, {"y", ""}});
  samples.Add(kB, -1.7976931348623157e308, {}, "n1");
  samples.Add(kA, -HUGE_VAL);
  EXPECT_EQ(samples.Text(),
            "# HELP vitals_a First.\n# TYPE vitals_a gauge\n"
            "vitals_a{x=\"\\\"\\\\\\n\t\"} NaN\nvitals_a -Inf\n"
            "# HELP vitals_b_total Second.\n# TYPE vitals_b_total counter\n"
            "vitals_b_total{node=\"n1\"} -1.7976931348623157e+308\n");
}

}  // namespace
}  // namespace vitals::telemetry
