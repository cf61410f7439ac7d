#include "collector/ingest/limits.h"

#include <future>

#include "tests/collector/rig.h"

namespace vitals {
namespace {

std::string Repeated(const std::string& bytes, size_t count) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += bytes;
  return all;
}

// Why the report is refused. Empty if it is stored. A good one is sent behind it.
std::string RefusalOf(const v1::Report& report) {
  Rig rig;
  const v1::Ack ack = rig.Deliver(rig.spool.Pack({report, GpuRun("good", "p")})).value();
  EXPECT_EQ(rig.Node("good").verdict(), v1::HEALTHY);
  return ack.refusals().empty() ? "" : ack.refusals(0).reason();
}

TEST(LimitsTest, RackOf72GpusWithEveryPairMeasuredIsWellWithin) {
  v1::Report report = GpuRun("n1", "p");
  for (int gpu = 0; gpu < 72; ++gpu) {
    report.add_gpus()->set_index(gpu);
    for (int peer = 0; peer < 72; ++peer) {
      v1::Measurement& figure = *report.add_measurements();
      figure.set_category("GPU_BW_P2P");
      figure.set_device(absl::StrCat("gpu", gpu));
      figure.set_peer(absl::StrCat("gpu", peer));
      figure.set_value(370);
    }
  }
  EXPECT_EQ(RefusalOf(report), "");
}

TEST(LimitsTest, TooManyDevicesFiguresOrLettersAreRefusedByName) {
  v1::Report gpus = GpuRun("n1", "p"), figures = gpus, letters = gpus;
  for (int i = 0; i < 1025; ++i) gpus.add_gpus();
  for (int i = 0; i < 16385; ++i) figures.add_measurements()->set_name(absl::StrCat(i));
  letters.set_hardware(std::string(1025, 'x'));
  EXPECT_THAT(RefusalOf(gpus), HasSubstr("at most 1024 GPUs"));
  EXPECT_THAT(RefusalOf(figures), HasSubstr("at most 16384 distinct figures"));
  EXPECT_THAT(RefusalOf(letters), HasSubstr("longer than 1024 bytes"));
}

TEST(LimitsTest, EmptyRecordsThatWouldFillTheMemoryAreNeverParsed) {
  using std::string_literals::operator""s;
  EXPECT_THAT(ParseUpstream(Repeated("\x22\x00"s, 1 << 20)).status().message(),
              HasSubstr("would take over 64MiB"));

  Rig rig;
  v1::Upstream message = rig.spool.Pack({GpuRun("n1", "p")});
  message.mutable_reports(0)->set_head(Repeated("\xc2\x02\x00"s, 500000));  // Findings.
  v1::Dictionary gpus;
  gpus.set_body(Repeated("\x6a\x00"s, 1000000));
  message.add_dictionaries(gpus.SerializeAsString());
  v1::PackedReport& second = *message.add_reports();
  second.set_sequence(2);
  second.set_dictionary_id(Digest(gpus.SerializeAsString()));
  const v1::Ack ack = rig.Deliver(message).value();
  ASSERT_EQ(ack.refusals_size(), 2);
  for (const v1::Refusal& refusal : ack.refusals()) {
    EXPECT_THAT(refusal.reason(), HasSubstr("would take over 32MiB"));
  }
}

TEST(LimitsPropertyTest, EstimateIsNeverFarBelowWhatParsingTakes) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    v1::Report report = GpuRun("n1", RandomGpus(random));
    for (uint32_t i = random() % 50; i > 0; --i) report.add_gpus()->add_unreadable("");
    for (uint32_t i = random() % 50; i > 0; --i) report.add_measurements()->add_samples(1);
    for (uint32_t i = random() % 50; i > 0; --i) report.add_findings()->set_message("seen");
    EXPECT_GE(2 * ParsedBytes(report.SerializeAsString(), *v1::Report::descriptor(), 1 << 30),
              report.SpaceUsedLong());
  }
}

TEST(LimitsTest, NodePastItsRateWaitsAndLosesNothingWhileOthersGoOn) {
  Rig rig;
  Allowances allowances;
  rig.sender.spend = [&](const std::string& node, size_t bytes) {
    return allowances.Spend(node, bytes, rig.now);
  };
  ASSERT_OK(allowances.Spend("n1", Allowances::kBurstBytes + Allowances::kBytesPerSecond, rig.now));
  const v1::Upstream message = rig.spool.Pack(std::vector(500, GpuRun("n1", "F")));
  EXPECT_TRUE(absl::IsResourceExhausted(rig.Deliver(message).status()));
  EXPECT_THAT(rig.Ids(), IsEmpty());
  rig.Send({GpuRun("n2", "p")});
  rig.now += absl::Seconds(2);
  EXPECT_OK(rig.Deliver(message));
  EXPECT_EQ(rig.Ids().size(), 501);
}

TEST(LimitsTest, DictionaryThatExpiresBetweenAdmissionAndCommitIsStoredAgain) {
  Rig rig;
  rig.Send({GpuRun("n1", "p")});
  v1::Upstream message = rig.spool.Pack({GpuRun("n1", "p")});
  const std::string id = message.reports(0).dictionary_id();
  Batch batch;
  ASSERT_OK(Admit(&message, &rig.sender, rig.ledger->dictionaries(), &batch));
  rig.Sql("DELETE FROM log; DELETE FROM dictionaries; DELETE FROM uses");
  rig.ledger->dictionaries()->Remove(id);
  ASSERT_OK(rig.ledger->Commit(&batch));
  EXPECT_THAT(rig.Ids(), ElementsAre("spool-2"));
}

TEST(LimitsTest, DictionaryThatIsBeingRemovedCostsNoReport) {
  Rig rig;
  rig.Send({GpuRun("n1", "p")});
  v1::Upstream bare = rig.spool.Pack({GpuRun("n1", "p")});
  bare.clear_dictionaries();
  const std::string id = bare.reports(0).dictionary_id();
  DictionaryCache cold(*rig.store, 1 << 20);
  auto removing = cold.BeginRemoving();
  rig.Sql("DELETE FROM log; DELETE FROM dictionaries; DELETE FROM uses");
  Batch batch;
  auto ack =
      std::async(std::launch::async, [&] { return Admit(&bare, &rig.sender, &cold, &batch); });
  ack.wait_for(std::chrono::milliseconds(50));
  cold.Remove(id);
  removing.unlock();
  EXPECT_TRUE(absl::IsUnavailable(ack.get().status()));
}

}  // namespace
}  // namespace vitals
