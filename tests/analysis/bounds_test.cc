// What one node can make the index hold.
#include "tests/analysis/analysis_rig.h"

namespace vitals {
namespace {

TEST(IndexBoundsTest, EndlessFindingIsCutToSize) {
  AnalysisRig rig;
  v1::Report report = Failing(Healthy("n1"), "xid-79");
  v1::Finding& finding = *report.mutable_findings(0);
  finding.set_message(std::string(500000, 'x'));
  for (int i = 0; i < 100000; ++i) finding.add_evidence("y");
  rig.At(0, report);
  const v1::Finding kept =
      rig.Ask([](auto& index) { return index.Node("n1").faults(0).finding(); });
  EXPECT_LE(kept.ByteSizeLong(), 8192);
  EXPECT_EQ(kept.evidence(0), "NVRM: xid-79");
}

TEST(IndexBoundsTest, GpusAreForgottenSoonAfterTheirFaults) {
  AnalysisRig rig;
  std::vector<v1::Report> reports(16, Healthy("n1"));
  for (int i = 0; i < 16 * 128; ++i) {
    v1::Report& report = reports[i / 128] = Failing(std::move(reports[i / 128]), "xid-79");
    report.mutable_findings(i % 128)->set_device_key(absl::StrCat(i % 128));
    report.mutable_findings(i % 128)->set_uuid(absl::StrCat("GPU-", i));
  }
  rig.Send(reports);
  // 200 faults are kept, and five reports have come since the rest were looked for.
  EXPECT_EQ(rig.Ask([](auto& index) { return index.gpus().size(); }), 200 + 5 * 128);
  EXPECT_EQ(rig.Ask([](auto& index) { return index.Node("n1").known_gpus_size(); }), 200 + 5 * 128);
}

TEST(IndexBoundsTest, PhasesThatNeverEndCountAgainstTheJobs) {
  JobBook book;
  for (int job = 0; job < 62; ++job) {
    v1::Stay stay;
    stay.set_job(absl::StrCat(job));
    stay.set_position(job);
    for (int i = 0; i < 4096; ++i) stay.add_unmarked_phases();
    book.Restore(std::move(stay));
  }
  v1::NodeHistory node;
  const v1::Report head;
  const Layout layout(SplitReport::Of(Healthy("n1"))->MakeDictionary());
  book.Note({LogEntry(), layout, head, 0}, &node);
  EXPECT_EQ(book.jobs().size(), 54);  // Nine tenths of kMostStays, at 4,097 each.
  EXPECT_TRUE(book.jobs().contains("61"));
}

}  // namespace
}  // namespace vitals
