#include <random>

#include "checks/host/host.h"
#include "tests/checks/host/host_node.h"

namespace vitals {
namespace {

class LearntNodeTest : public testing::Test {
 protected:
  void SetUp() override {
    LearnHost(tree.Read(), &tree.node.config);
    ASSERT_OK(ValidateHostConfig(tree.node.config.host()));
    ASSERT_THAT(tree.Check(), IsEmpty());
  }
  const std::string& Message() const { return tree.node.last.findings(0).message(); }

  HostTree tree;
};

TEST(HardwareTest, CountsWhatTheTreeHolds) {
  HostTree tree;
  const v1::Host host = tree.Read().host();
  EXPECT_THAT((std::vector{host.sockets(), host.cores(), host.threads(), host.numa_nodes(),
                           host.dimms(), host.disks(), host.nvme_disks()}),
              ElementsAre(2, 4, 8, 2, 4, 2, 2));
  EXPECT_EQ(host.cpu_model(), "Example CPU");
  EXPECT_EQ(host.memory_available_bytes(), uint64_t{32} << 30);
  EXPECT_EQ(host.load_5m(), 0.75);
  EXPECT_THAT(tree.Check(), IsEmpty());
}

TEST(HardwareTest, SecondPathsAndUsbSticksAreNoDisks) {
  HostTree tree;
  tree.AddDisk("nvme0c1n1");
  tree.root.Write("sys/block/nvme0c1n1/hidden", "1\n");
  tree.AddDisk("sdb");
  tree.root.Write("sys/block/sdb/removable", "1\n");
  EXPECT_EQ(tree.Read().host().disks(), 2);
}

TEST(HardwareTest, DamagedFirmwareTableNeverGivesMoreDimmsThanItHasRoomFor) {
  HostTree tree;
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string table(random() % 200, '\0');
    for (char& c : table) c = "\x00\x00\x11\x0e\x04\xff"[random() % 6];
    tree.root.Write("sys/firmware/dmi/tables/DMI", table);
    EXPECT_LE(tree.Read().host().dimms(), table.size() / 16);
  }
}

TEST_F(LearntNodeTest, DimmDropsOutAndIsReplaced) {
  tree.SetDimms("XX.X..");
  EXPECT_THAT(tree.Check(), ElementsAre("unhealthy dimm-missing"));
  EXPECT_EQ(Message(), "DIMMs: 3, want at least 4");
  tree.SetDimms("XX.XX.");
  EXPECT_THAT(tree.Check(), IsEmpty());
}

TEST_F(LearntNodeTest, FirmwareMapsOutOneDimmOfSixtyFourButStillListsIt) {
  tree.root.Write("proc/meminfo", "MemTotal: 66060288 kB\n");
  EXPECT_THAT(tree.Check(), ElementsAre("unhealthy memory-size"));
}

TEST_F(LearntNodeTest, CrashKernelOfHalfAGibibyteIsNoLostDimm) {
  tree.root.Write("proc/meminfo", "MemTotal: 66584576 kB\n");
  EXPECT_THAT(tree.Check(), IsEmpty());
}

TEST_F(LearntNodeTest, DiskVanishes) {
  tree.Remove("sys/block/nvme1n1");
  EXPECT_THAT(tree.Check(), ElementsAre("unhealthy disk-missing"));
}

TEST_F(LearntNodeTest, DeadDiskStaysListedWithNoSize) {
  tree.root.Write("sys/block/nvme1n1/size", "0\n");
  EXPECT_THAT(tree.Check(), ElementsAre("unhealthy disk-missing"));
}

TEST_F(LearntNodeTest, HyperthreadingIsTurnedOff) {
  tree.root.Write("sys/devices/system/cpu/online", "0-3\n");
  EXPECT_THAT(tree.Check(), ElementsAre("unhealthy cpu-count"));
  EXPECT_EQ(Message(), "threads: 4, want 8");
}

TEST_F(LearntNodeTest, RollingUpgradeAcceptsTwoBiosVersions) {
  tree.root.Write("sys/class/dmi/id/bios_version", "2.5\n");
  EXPECT_THAT(tree.Check(), ElementsAre("degraded bios-version"));
  tree.node.config.mutable_host()->add_bios_versions("2.5");
  EXPECT_THAT(tree.Check(), IsEmpty());
}

TEST_F(LearntNodeTest, VersionIsNotMatchedBySubstring) {
  tree.root.Write("proc/sys/kernel/osrelease", "6.1.0-91\n");
  EXPECT_THAT(tree.Check(), ElementsAre("degraded kernel-version"));
}

TEST_F(LearntNodeTest, LinkDownIsAFaultOnlyOnceItHasLasted) {
  tree.root.Write("sys/class/net/eth0/operstate", "down\n");
  EXPECT_THAT(tree.Check(), ElementsAre("degraded interface-down eth0"));
  tree.node.Wait(61);
  EXPECT_THAT(tree.Check(), ElementsAre("unhealthy interface-down eth0"));
}

TEST_F(LearntNodeTest, VirtualAndUncabledInterfacesAreNotRequired) {
  tree.root.Write("sys/class/net/eth1/device/vendor", "0x15b3\n");
  tree.root.Write("sys/class/net/eth1/operstate", "down\n");
  v1::Config learnt;
  LearnHost(tree.Read(), &learnt);
  ASSERT_EQ(learnt.host().interface_size(), 1);
  EXPECT_EQ(learnt.host().interface(0).name(), "eth0");
}

TEST_F(LearntNodeTest, UnreadableFirmwareTableIsNeitherAFaultNorARepair) {
  tree.SetDimms("X");
  tree.Check();
  tree.Remove("sys/firmware");
  EXPECT_THAT(tree.Check(),
              testing::UnorderedElementsAre("unhealthy dimm-missing", "unknown host-not-examined"));
}

TEST(HostRulesTest, WhatAnOrdinaryUserCannotReadIsOnlyANote) {
  TestNode node = NodeWanting("min_dimms: 16");
  EXPECT_THAT(JudgeRecords(node, "unprivileged: true"), IsEmpty());
  EXPECT_THAT(Summaries(node.last.findings()), ElementsAre("healthy host-not-examined"));
  EXPECT_EQ(node.last.findings(0).message(), "could not examine DIMMs");
}

TEST(HostRulesTest, BusyNodeWithoutSettingsIsHealthy) {
  TestNode node;
  EXPECT_THAT(JudgeRecords(node,
                           "cores: 2 load_1m: 900 memory_available_bytes: 0 "
                           "clock_synchronized: false"),
              IsEmpty());
}

TEST(HostRulesTest, HighLoadAndLowMemoryDoNotDrain) {
  TestNode node = NodeWanting("max_load_per_thread: 2 min_free_memory_bytes: 1000");
  EXPECT_THAT(JudgeRecords(node, "threads: 8 load_1m: 16 memory_available_bytes: 999"),
              ElementsAre("degraded load-high", "degraded memory-low"));
  EXPECT_THAT(JudgeRecords(node, "threads: 8 load_1m: 15.9 memory_available_bytes: 1000"),
              IsEmpty());
}

TEST(HostRulesTest, NothingThatIsStillStartingIsAFault) {
  TestNode node = NodeWanting(R"pb(
    require_clock_sync: true
    modules: "lustre"
    mount { path: "/home" }
    interface { name: "ib0" }
    process { name: "munged" })pb");
  const std::string records = R"pb(
    clock_synchronized: false
    modules { name: "lustre" }
    filesystems { path: "/home" }
    interfaces { name: "ib0" }
    processes { description: "munged" })pb";
  node.Reboot();
  EXPECT_THAT(JudgeRecords(node, records),
              testing::AllOf(testing::SizeIs(4), testing::Each(HasSubstr("unknown starting"))));
  node.Wait(600);
  EXPECT_THAT(JudgeRecords(node, records),
              testing::UnorderedElementsAre(
                  "unhealthy mount-missing /home", "unhealthy interface-missing ib0",
                  "unhealthy module-missing lustre", "unhealthy process-missing munged",
                  "degraded clock-unsynchronized"));
}

TEST(HostRulesTest, PortRenegotiatesToATenthOfItsSpeed) {
  HostTree tree;
  tree.Want(R"pb(interface { name: "eth0" min_speed_mbps: 25000 })pb");
  tree.root.Write("sys/class/net/eth0/speed", "2500\n");
  EXPECT_THAT(tree.Check(), ElementsAre("degraded interface-slow eth0"));
}

TEST(HostRulesTest, FindingEndsWhenItsEntryIsRemoved) {
  HostTree tree;
  tree.Want(R"pb(interface { name: "eth7" })pb");
  EXPECT_THAT(tree.Check(), ElementsAre("unhealthy interface-missing eth7"));
  tree.Want("");
  EXPECT_THAT(tree.Check(), IsEmpty());
}

TEST(HostConfigTest, MistakesAreNamed) {
  const std::pair<const char*, const char*> mistakes[] = {
      {R"(mount { path: "home" })", "host.mount.path must be an absolute path"},
      {R"(mount { path: "/" type: "/(/" })", "is not a regular expression"},
      {R"(space { path: "/" min_free_percent: 101 })", "from 0 to 100"},
      {R"(process { user: "root" })", "a name or a command_line"},
      {R"(file { path: "/a" tests: "q" })", "letters from"},
      {R"(file { path: "/a" mode: "rw-" })", "octal"},
      {R"(interface { name: "../lo" })", "must be a name"}};
  for (const auto& [settings, complaint] : mistakes) {
    EXPECT_THAT(ValidateHostConfig(Proto<v1::HostConfig>(settings)).ToString(),
                HasSubstr(complaint));
  }
}

TEST(HardwareTest, ImpossibleAmountOfMemoryIsNoReading) {
  HostTree tree;
  tree.root.Write("proc/meminfo", "MemTotal: 18446744073709551615 kB\n");
  EXPECT_FALSE(tree.Read().host().has_memory_total_bytes());
}

}  // namespace
}  // namespace vitals
