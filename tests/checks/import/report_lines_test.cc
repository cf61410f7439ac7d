#include "checks/report/json.h"
#include "tests/checks/import/imported.h"

namespace vitals {
namespace {

TEST(ReportLinesTest, SitesOwnBenchmarkMeetsItsMinimum) {
  const Imported lines(Sample("reports.jsonl"), R"(minimum { key: "DISK_READ" value: 6500 })");
  ASSERT_THAT(lines.reports, SizeIs(2));
  EXPECT_EQ(lines.reports[0].verdict(), v1::HEALTHY);
  EXPECT_THAT(Summaries(lines.reports[1].findings()), ElementsAre("unhealthy below-minimum nvme0"));
}

TEST(ReportLinesTest, StatedVerdictIsJudgedAfresh) {
  EXPECT_THAT(
      FindingsOf(R"({"node":"a","verdict":"healthy","findings":[],"measurements":[)"
                 R"({"category":"GPU_BW_HTD","device":"gpu0","value":13100,"unit":"MB/s"}]})",
                 R"(minimum { key: "GPU_BW_HTD" value: 48 })"),
      ElementsAre("unhealthy gpu-h2d-slow gpu0"));
}

TEST(ReportLinesTest, NodeAloneProvesNothing) {
  EXPECT_THAT(FindingsOf(R"({"node":"a"})"), ElementsAre("unknown nothing-ran"));
}

TEST(ReportLinesTest, FileCannotClearFindingsOrPromiseADaemon) {
  const v1::Report report =
      OnlyReport(R"({"node":"a","origin":"clear","cleared":[{}],"interval_seconds":30})");
  EXPECT_EQ(report.origin(), v1::Report::IMPORT);
  EXPECT_THAT(report.cleared(), IsEmpty());
  EXPECT_EQ(report.interval_seconds(), 0);
}

TEST(ReportLinesTest, BadLinesAreNamedAndTheRestAreRead) {
  const Imported lines(
      R"({"node":"a","measurements":[{"category":"GPU_BW_HTD","value":5,"unit":"knots"}]})"
      "\n{\"node\":\"b\",\n{\"time\":\"2027-01-04T18:00:00Z\"}\n" +
      Sample("reports.jsonl"));
  EXPECT_THAT(lines.status.ToString(),
              AllOf(HasSubstr("line 1: measurements[0]: unknown unit 'knots'"), HasSubstr("line 2"),
                    HasSubstr("line 3: not a report")));
  EXPECT_THAT(lines.reports, SizeIs(2));
}

TEST(ReportLinesTest, IndentedObjectsAreRead) {
  EXPECT_THAT(Imported("{\n  \"node\": \"a\"\n}\n{\n  \"node\": \"b\"\n}\n").reports, SizeIs(2));
}

TEST(ReportLinesTest, ExportedReportComesBackWithTheSameFindings) {
  for (const char* name : {"aznhc.log", "aznhc-failed.log", "nccl-failed.log",
                           "nvbandwidth-failed.json", "nvbandwidth.txt"}) {
    const v1::Report first = OnlyReport(Sample(name));
    const v1::Report second = OnlyReport(ToJson(first));
    EXPECT_EQ(Summaries(second.findings()), Summaries(first.findings())) << name;
    EXPECT_EQ(FiguresOf(second), FiguresOf(first)) << name;
  }
}

TEST(ReportLinesTest, TooManyDevicesAreRefused) {
  std::string gpus = "{}";
  for (int i = 1; i < 1024; ++i) gpus += ",{}";
  EXPECT_OK(Imported(R"({"node":"a","gpus":[)" + gpus + "]}").status);
  EXPECT_THAT(Imported(R"({"node":"a","gpus":[{},)" + gpus + "]}").status.message(),
              HasSubstr("line 1: gpus: more than 1024"));
}

}  // namespace
}  // namespace vitals
