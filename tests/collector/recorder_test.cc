#include "collector/ingest/recorder.h"

#include <future>
#include <set>

#include "tests/collector/rig.h"

namespace vitals {
namespace {

class RecorderTest : public testing::Test {
 protected:
  void SetUp() override {
    recorder_ = Recorder::Start(*rig_.store, *rig_.fleet, SilencePolicy::Of({}).value(),
                                RetentionPolicy::Of({}).value())
                    .value();
  }

  absl::Status Deliver(const v1::Upstream& message) {
    Sender sender = AnySender();
    const auto outcome = std::make_shared<std::promise<absl::Status>>();
    auto future = outcome->get_future();
    recorder_->Deliver(message, &sender,
                       [outcome](const auto& ack) { outcome->set_value(ack.status()); });
    return future.get();
  }

  Rig rig_;
  std::unique_ptr<Recorder> recorder_;
};

TEST_F(RecorderTest, StreamsThatRaceWithTheSameReportsStoreEachOnce) {
  std::vector<std::thread> streams;
  streams.reserve(8);
  for (int i = 0; i < 8; ++i) {
    streams.emplace_back([this, node = absl::StrCat("n", i / 2)] {
      TestSpool spool(node);
      for (int sequence = 1; sequence <= 25; ++sequence) {
        EXPECT_OK(Deliver(spool.Pack({GpuRun(node, sequence == 25 ? "F" : "p")})));
      }
      EXPECT_THAT(rig_.Standing(node), ElementsAre("unhealthy ecc gpu0"));
    });
  }
  for (std::thread& stream : streams) stream.join();
  const Strings ids = rig_.Ids();
  EXPECT_EQ(ids.size(), 100);
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 100);
  EXPECT_EQ(recorder_->counters().repeated, 100);
}

TEST_F(RecorderTest, SmallMessageThatTakesMuchMemoryIsStoredWholeInPartsAndChargedOnce) {
  v1::Report jobs = GpuRun("n1", "p");
  for (int i = 0; i < 5000; ++i) jobs.add_jobs();
  std::vector reports(80, jobs);
  reports.front() = reports.back() = With(GpuRun("n1", "p"), "findings { code: 'odd' }");
  const v1::Upstream message = rig_.spool.Pack(reports);
  Sender sender = AnySender();
  int charges = 0;
  sender.spend = [&](const std::string& node, size_t) {
    charges += node == "n1";
    return absl::OkStatus();
  };
  absl::StatusOr<v1::Ack> ack;
  recorder_->Deliver(message, &sender, [&](const auto& answer) { ack = answer; });
  recorder_.reset();
  ASSERT_OK(ack);
  EXPECT_EQ(ack->through_sequence(), 80);
  EXPECT_EQ(ack->refusals_size(), 2);
  EXPECT_EQ(rig_.fleet->latest().position, 78);
  EXPECT_EQ(charges, 1);
}

TEST_F(RecorderTest, WhatCannotBeStoredIsNotAcknowledged) {
  ASSERT_OK(Deliver(rig_.spool.Pack({GpuRun("n1", "p")})));
  const v1::Upstream message = rig_.spool.Pack({GpuRun("n1", "F")});
  rig_.FailInserts("log");
  EXPECT_TRUE(absl::IsUnavailable(Deliver(message)));
  EXPECT_FALSE(recorder_->counters().storing);
  rig_.Mend();
  EXPECT_OK(Deliver(message));
  EXPECT_TRUE(recorder_->counters().storing);
  recorder_.reset();
  EXPECT_EQ(rig_.store->ReadSnapshot()->position(), 2);
}

}  // namespace
}  // namespace vitals
