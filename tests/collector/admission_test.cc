#include "tests/collector/rig.h"

namespace vitals {
namespace {

// Each as "sequence: reason".
Strings RefusalsOf(const absl::StatusOr<v1::Ack>& ack) {
  if (!ack.ok()) return {ack.status().ToString()};
  Strings refusals;
  for (const v1::Refusal& refusal : ack->refusals()) {
    refusals.push_back(absl::StrCat(refusal.sequence(), ": ", refusal.reason()));
  }
  return refusals;
}

TEST(AdmissionTest, ReportThatCanNeverBeAcceptedDoesNotBlockTheRest) {
  Rig rig;
  v1::Upstream message = rig.spool.Pack(
      {GpuRun("n1", "p"), GpuRun("n1", "p"), GpuRun("n1", "p"), GpuRun("../etc", "p"),
       With(GpuRun("n1", "p"), "findings { code: 'odd' }"), GpuRun("n1", "p"), GpuRun("n1", "F")});
  message.mutable_reports(1)->set_head("\xff\xff");
  message.mutable_reports(2)->set_dictionary_id("never sent");
  message.mutable_reports(5)->set_head(std::string(kMaxReportBytes + 1, 'x'));
  const auto ack = rig.Deliver(message);
  EXPECT_THAT(
      RefusalsOf(ack),
      ElementsAre("2: malformed report", "3: its dictionary is missing", HasSubstr("../etc"),
                  "5: its finding 'odd' has no verdict", HasSubstr("over the limit")));
  EXPECT_EQ(ack->through_sequence(), 7);
  EXPECT_THAT(rig.Ids(), ElementsAre("spool-1", "spool-7"));
}

TEST(AdmissionTest, TimeThatNoQueryWouldReachIsRefused) {
  Rig rig;
  const v1::Upstream message = rig.spool.Pack(
      {With(GpuRun("n1", "F"), "time_unix_us: 9223372036854775807"), GpuRun("n1", "p")});
  EXPECT_THAT(RefusalsOf(rig.Deliver(message)),
              ElementsAre("1: its time is not from 1970 to 9999"));
  EXPECT_THAT(rig.Ids(), ElementsAre("spool-2"));
}

TEST(AdmissionTest, AnotherNodesReportIsRefusedEvenWithAStoredDictionary) {
  Rig rig;
  rig.Send({GpuRun("n2", "p")});
  rig.sender.may_report = [](const std::string& node) {
    return node == "n1" ? absl::OkStatus() : absl::PermissionDeniedError("not " + node);
  };
  EXPECT_THAT(RefusalsOf(rig.Deliver(
                  rig.spool.Pack({GpuRun("n2", "p"), GpuRun("n3", "F"), GpuRun("n1", "p")}))),
              ElementsAre("2: not n2", "3: not n3"));
  EXPECT_THAT(rig.Ids(), ElementsAre("spool-1", "spool-4"));
}

TEST(AdmissionTest, BrokenProtocolEndsTheStreamAndStoresNothing) {
  Rig rig;
  const v1::Upstream good = rig.spool.Pack({GpuRun("n1", "p"), GpuRun("n1", "F")});
  std::vector<v1::Upstream> bad(4, good);
  bad[0].clear_spool_id();
  bad[1].set_spool_id(std::string(65, 's'));
  bad[2].mutable_reports()->SwapElements(0, 1);
  for (int i = 0; i < 20000; ++i) bad[3].add_reports()->set_sequence(3 + i);
  for (const v1::Upstream& message : bad) {
    EXPECT_TRUE(absl::IsInvalidArgument(rig.Deliver(message).status()));
  }
  EXPECT_THAT(rig.Ids(), IsEmpty());
}

TEST(AdmissionTest, SequenceOutOfRangeDoesNotMakeRepeatsOfLaterReports) {
  Rig rig;
  v1::Upstream message = rig.spool.Pack({GpuRun("n1", "p")});
  message.mutable_reports(0)->set_sequence(~uint64_t{0});
  EXPECT_THAT(RefusalsOf(rig.Deliver(message)), ElementsAre(HasSubstr("out of range")));
  rig.Send({GpuRun("n1", "p")});
  EXPECT_THAT(rig.Ids(), ElementsAre("spool-2"));
}

TEST(AdmissionTest, NodesClonedWithOneSpoolAreNotEachOthersRepeats) {
  Rig rig;
  for (const char* node : {"n1", "n2"})
    ASSERT_OK(rig.Deliver(TestSpool().Pack({GpuRun(node, "F")})));
  EXPECT_THAT(rig.Standing("n2"), ElementsAre("unhealthy ecc gpu0"));
}

TEST(AdmissionTest, CacheThatIsTooSmallFallsBackOnTheStore) {
  Rig rig;
  const v1::Upstream message =
      rig.spool.Pack({GpuRun("n0", "p"), GpuRun("n1", "p"), GpuRun("n2", "p")});
  ASSERT_OK(rig.Deliver(message));
  DictionaryCache cache(*rig.store, 1);
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(cache.Get(message.reports(i % 3).dictionary_id()).value()->outline.frame.node(),
              absl::StrCat("n", i % 3));
  }
  EXPECT_EQ(cache.Peek(message.reports(0).dictionary_id()), nullptr);
}

TEST(AdmissionPropertyTest, WhatIsAcknowledgedOfADamagedMessageCanBeReadBack) {
  std::mt19937 random(4);
  const google::protobuf::LogSilencer quiet;
  Rig rig;
  size_t accepted = 0, refused = 0;
  for (int round = 0; round < 400; ++round) {
    v1::Upstream message = rig.spool.Pack({With(GpuRun("n1", RandomGpus(random)), R"pb(
      measurements { category: "HTD" value: 51.5 }
      gpus { uuid: "GPU-a" }
    )pb")});
    v1::PackedReport& packed = *message.mutable_reports(0);
    std::string* parts[] = {message.mutable_dictionaries(0), packed.mutable_head(),
                            packed.mutable_values()};
    std::string& part = *parts[random() % 3];
    part.replace(random() % (part.size() + 1), random() % 2, 1, static_cast<char>(random()));
    packed.set_dictionary_id(Digest(message.dictionaries(0)));
    const auto ack = rig.Deliver(message);
    ASSERT_OK(ack);
    ++(ack->refusals().empty() ? accepted : refused);
  }
  ASSERT_OK(rig.Restart());
  EXPECT_EQ(rig.Reports().size(), accepted);
  EXPECT_GT(std::min(accepted, refused), 20);
}

}  // namespace
}  // namespace vitals
