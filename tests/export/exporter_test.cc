#include "collector/export/exporter.h"

#include "collector/export/sinks.h"
#include "collector/export/webhook_message.h"
#include "common/files.h"
#include "tests/export/export_rig.h"

namespace vitals::telemetry {
namespace {

struct Delivered {
  std::vector<int64_t> reports;  // Positions.
  std::vector<int64_t> events;
};

struct ListSink : Sink {
  ListSink(Delivered& out, const bool& down, size_t batch) : out(out), down(down), batch(batch) {}

  absl::Status AddReport(const LogEntry& entry, const Decoder&) override {
    held.reports.push_back(entry.position);
    return absl::OkStatus();
  }
  void AddEvent(const v1::Event& event) override { held.events.push_back(event.position()); }
  bool full() const override { return held.reports.size() >= batch; }
  absl::Status Flush(const std::stop_token&, Tally* tally) override {
    if (down) return absl::UnavailableError("down");
    tally->sent += std::ssize(held.reports);
    out.reports.append_range(std::exchange(held.reports, {}));
    out.events.append_range(std::exchange(held.events, {}));
    return absl::OkStatus();
  }

  Delivered& out;
  const bool& down;
  const size_t batch;
  Delivered held;
};

class ExporterTest : public ::testing::Test {
 protected:
  void Start(size_t batch = 3) {
    exporter.reset();
    exporter = Exporter::Open("x", absl::Hours(1), std::make_unique<ListSink>(out, down, batch),
                              rig.core())
                   .value();
  }
  void CatchUp() {
    down = false;
    while (exporter->Step({}) == absl::ZeroDuration()) {
    }
  }
  std::string Health() const {
    Samples samples;
    exporter->AddHealth(&samples);
    return samples.Text();
  }

  ExportRig rig;
  Delivered out;
  bool down = false;
  std::unique_ptr<Exporter> exporter;
};

TEST_F(ExporterTest, EachReportAndEventArrivesInOrderThroughOutagesAndRestarts) {
  std::mt19937 random(7);
  Start();
  for (int step = 0; step < 100; ++step) {
    std::vector<v1::Report> reports(random() % 5);
    for (v1::Report& report : reports) report = GpuRun("n1", RandomGpus(random));
    rig.Send(reports);
    down = random() % 3 == 0;
    exporter->Step({});
    if (random() % 5 == 0) Start();
  }
  CatchUp();
  Delivered all;
  for (const auto& entry : rig.store->ReadLog({}).value()) all.reports.push_back(entry.position);
  for (const auto& event : rig.store->ReadEvents({}).value())
    all.events.push_back(event.position());
  EXPECT_EQ(out.reports, all.reports);
  EXPECT_EQ(out.events, all.events);
  EXPECT_THAT(Health(), HasSubstr("reason=\"expired\"} 0\n"));
}

TEST_F(ExporterTest, CountsWhatRetentionRemovedAndStillSendsItsEvents) {
  Start(/*batch=*/10000);
  std::vector<v1::Report> reports(1200);  // More events than a page holds.
  for (size_t i = 0; i < reports.size(); ++i) reports[i] = GpuRun("n1", i % 2 ? "F" : "p");
  rig.Send(reports);
  rig.Sql("DELETE FROM log WHERE position < 1199 AND position != 2");
  CatchUp();
  EXPECT_THAT(out.reports, ElementsAre(2, 1199, 1200));
  EXPECT_EQ(out.events.size(), 1200);
  Start();
  EXPECT_THAT(Health(), HasSubstr("reason=\"expired\"} 1197\n"));
}

TEST_F(ExporterTest, ANewOneGoesBackAsFarAsItIsToldAndOwnsNoEarlierLoss) {
  for (const int minutes : {200, 100, 61, 59, 30, 2}) {
    rig.now = absl::Now() - absl::Minutes(minutes);
    rig.Check("");
  }
  rig.Sql("DELETE FROM log WHERE position IN (2, 5)");
  Start();
  down = true;
  exporter->Step({});
  EXPECT_THAT(Health(), ::testing::ContainsRegex("lag_seconds.* 35[34].\n"));
  CatchUp();
  EXPECT_THAT(out.reports, ElementsAre(4, 6));
  EXPECT_THAT(Health(), HasSubstr("reason=\"expired\"} 0\n"));
}

TEST_F(ExporterTest, ACursorOfANewerVersionIsLeftAlone) {
  const std::string newer = Proto<v1::ExportCursor>("version: 2").SerializeAsString();
  ASSERT_OK(rig.store->SaveState("export/x", newer));
  EXPECT_FALSE(Exporter::Open("x", absl::Hours(1), nullptr, rig.core()).ok());
  EXPECT_EQ(rig.store->ReadState("export/x").value(), newer);
}

TEST(JsonFilesTest, KeepsTheNewestFilesAndTouchesNoOthers) {
  const TempFolder folder;
  folder.Write("events-old.jsonl", "");
  auto config = Proto<v1::JsonFilesConfig>("file_size_bytes: 4096 keep: 2");
  config.set_folder(folder.path());
  const std::unique_ptr<Sink> sink = MakeJsonFiles(config).value();
  v1::Event event;
  event.set_message(std::string(5000, 'x'));  // Longer than a file.
  for (int i = 0; i < 5; ++i) sink->AddEvent(event);
  Tally tally;
  EXPECT_OK(sink->Flush({}, &tally));
  EXPECT_EQ(tally.sent, 5);
  EXPECT_THAT(
      ListFolder(folder.path()).value(),
      ElementsAre(".lock", "events-000004.jsonl", "events-000005.jsonl", "events-old.jsonl"));
}

TEST(WebhookTest, ANodesChangesStayInOrderAndAGoodStartIsNoNews) {
  ExportRig rig;
  rig.Send({Proto<v1::Report>("node: 'n1' origin: SAMPLE"), GpuRun("n1", "p"), GpuRun("n2", "F"),
            GpuRun("n2", "p"), GpuRun("n1", "F"), GpuRun("n1", "FF"), GpuRun("n2", "F")});
  std::vector<v1::Event> events = rig.store->ReadEvents({}).value();
  std::erase_if(events, std::not_fn(IsWorthTelling));
  EXPECT_EQ(events.size(), 4);
  EXPECT_THAT(WebhookMessage(events, {}),
              ::testing::ContainsRegex("n.1-2. .2 nodes. are unhealthy: ecc .*"
                                       "n2 is healthy: ecc on gpu0 has ended .*n2 is unhealthy"));
}

}  // namespace
}  // namespace vitals::telemetry
