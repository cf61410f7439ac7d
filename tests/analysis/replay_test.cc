#include "collector/analysis/replay.h"

#include "agent/state/advance.h"
#include "tests/analysis/analysis_rig.h"

namespace vitals {
namespace {

// Judges its reports with the agent's own state machine.
class ReplayedAgent {
 public:
  ReplayedAgent(std::string name, const std::string& policy)
      : name_(std::move(name)), config_(NodeConfigs(*ParseConfig(policy, "test")).For(name_)) {}

  // `gpu` is a Gpu in text format, and `more` a Report.
  v1::Report Check(double minute, const std::string& gpu, const std::string& more = "") {
    auto report =
        With(Proto<v1::Report>(absl::StrCat(R"pb(
                                              origin: DAEMON
                                              boot_id: "first"
                                              gpu_query { outcome: ANSWERED }
                                              kernel_log {}
                                              checks { name: "gpu" state: RAN }
                                              checks { name: "kernel-log" state: RAN }
                                              gpus { index: 0 uuid: "A" temperature_celsius: 40
                                                     pci_address: "0000:01:00.0")pb",
                                            gpu, "}")),
             more);
    report.set_node(name_);
    report.set_time_unix_us(Minute(minute));
    report.set_uptime_seconds(100000 + minute * 60);
    Advance(config_, {}, {}, &state_, &report);
    return report;
  }

 private:
  const std::string name_;
  const v1::Config config_;
  v1::AgentState state_;
};

// Each as "node before>after", and "past" if that is over.
Strings ChangesUnder(AnalysisRig& rig, const std::string& policy, const std::string& more = "") {
  auto query = Proto<v1::ReplayQuery>(more);
  query.set_policy(policy);
  const auto answer = ReplayLog(*rig.core, *rig.follower, query, {}, AlwaysWanted);
  EXPECT_OK(answer);
  Strings lines;
  for (const v1::ReplayChange& change : answer->changes()) {
    lines.push_back(absl::StrCat(change.node(), " ", VerdictName(change.verdict()), ">",
                                 VerdictName(change.new_verdict()),
                                 change.current() ? "" : " past"));
  }
  return lines;
}

std::string RandomReadings(std::mt19937& random, int minute) {
  return absl::StrCat("remap_failure: ", random() % 9 == 0 ? "true" : "false",
                      " retired_pages_single_bit: ", random() % 3 * 20,
                      " retired_pages_double_bit: 0 ecc_volatile_correctable: ", minute / 4 * 900,
                      " clock_event_reasons { ",
                      minute % 20 > 7 ? "values: 'hw_power_brake_slowdown'" : "", "}");
}

std::string RandomLog(std::mt19937& random) {
  if (random() % 6 != 0) return "";
  if (random() % 3 == 0) return "kernel_log { reset_devices: '0000:01:00.0' }";
  return absl::StrCat("kernel_log { events { kind: 'xid' count: 1 device: 'gpu0' number: ",
                      random() % 2 ? 119 : 94, " device_key: '0000:01:00.0' } }");
}

TEST(ReplayTest, AgreesWithAnAgentThatHadThePolicyAllAlong) {
  const std::string policies[] = {
      "", "[gpu]\nmax_retired_pages = 30", "[gpu]\nmax_correctable_ecc_per_minute = 100",
      "[verdicts]\nxid-119 = 'degraded'\ngpu-power-brake = 'healthy'\nxid-94 = 'unhealthy'"};
  uint64_t differences = 0;
  for (unsigned seed = 0; seed < 16; ++seed) {
    std::mt19937 random(seed);
    const std::string& proposed = policies[seed / 4];
    ReplayedAgent actual("n1", policies[seed % 4]), other("n1", proposed);
    Replayer replayer(*ParseConfig(proposed, "test"));
    uint64_t differing = 0;
    for (int minute = 1; minute < 60; ++minute) {
      const std::string readings = RandomReadings(random, minute), log = RandomLog(random);
      const v1::Report stored = actual.Check(minute, readings, log);
      const v1::Report wanted = other.Check(minute, readings, log);
      replayer.AddReport(stored, Outline::Of(stored), {minute, Minute(minute)});
      differing += stored.verdict() != wanted.verdict();
      const v1::ReplayAnswer answer = replayer.Answer();
      ASSERT_EQ(answer.changes().empty() ? 0 : answer.changes(0).reports(), differing)
          << "seed " << seed << ", minute " << minute;
      if (stored.verdict() != wanted.verdict()) {
        ASSERT_EQ(answer.changes(0).new_verdict(), wanted.verdict());
      }
    }
    differences += differing;
  }
  EXPECT_GT(differences, 50);
}

TEST(ReplayTest, TheSamePolicyChangesNothingWhateverPartOfTheLogIsLeft) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    ReplayedAgent agent("n1", "");
    Replayer replayer({});
    for (int minute = 1; minute < 60; ++minute) {
      const v1::Report report =
          agent.Check(minute, RandomReadings(random, minute), RandomLog(random));
      if (random() % 3 == 0)
        replayer.AddReport(report, Outline::Of(report), {minute, Minute(minute)});
    }
    EXPECT_EQ(replayer.Answer().changes_size(), 0) << replayer.Answer().DebugString();
  }
}

TEST(ReplayTest, HonoursOverridesDisabledChecksAndTimes) {
  AnalysisRig rig;
  ReplayedAgent first("n1", ""), second("n2", ""), third("n3", "");
  rig.Send({first.Check(1, ""), second.Check(1, ""), third.Check(1, "remap_failure: true"),
            first.Check(2, ""), third.Check(2, "remap_failure: false")});
  EXPECT_THAT(
      ChangesUnder(rig, "[expect]\ngpus = 2\n[[override]]\nnodes = 'n[2-3]'\nexpect.gpus = 1"),
      ElementsAre("n1 healthy>unhealthy"));
  const std::string no_gpu_check = "[checks]\ndisabled = ['gpu']";
  EXPECT_THAT(ChangesUnder(rig, no_gpu_check), ElementsAre("n3 unhealthy>healthy past"));
  EXPECT_THAT(ChangesUnder(rig, no_gpu_check, absl::StrCat("until_unix_us: ", Minute(2))),
              ElementsAre("n3 unhealthy>healthy"));
}

TEST(ReplayTest, ALongLogIsJudgedByItsEndAndEachNodesNewestRecords) {
  AnalysisRig rig;
  ReplayedAgent quiet("n1", ""), busy("n2", "");
  rig.Send({quiet.Check(1, "retired_pages_single_bit: 5"),
            busy.Check(1, "retired_pages_single_bit: 5")});
  rig.Send({busy.Check(2, "retired_pages_single_bit: 0")});
  ASSERT_OK(rig.ledger->SaveSnapshot());
  rig.Sql(
      "INSERT INTO log SELECT 900000, arrival_unix_us, time_unix_us, retention, source, "
      "dictionary, body FROM log WHERE position = 3");
  rig.Reopen();
  const std::string strict = "[gpu]\nmax_retired_pages = 4";
  EXPECT_THAT(ChangesUnder(rig, strict), ElementsAre("n1 healthy>unhealthy"));
  EXPECT_THAT(ChangesUnder(rig, strict, "since_unix_us: 0"),
              ElementsAre("n1 healthy>unhealthy", "n2 healthy>unhealthy past"));
}

}  // namespace
}  // namespace vitals
