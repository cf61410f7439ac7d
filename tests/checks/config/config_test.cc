#include "checks/config/config.h"

#include <absl/strings/str_replace.h>

#include <random>

#include "checks/config/toml.h"
#include "checks/report/codec.h"
#include "tests/support/support.h"

namespace vitals {
namespace {

using testing::HasSubstr;

constexpr char kCluster[] = R"(# One file for the cluster.
[expect]
gpus = 8
driver_versions = ["580.105.08", "580.95.05"]
[minimum]
GPU_BW_HTD = 48
[verdicts]
xid-48 = "degraded"
[daemon]
interval = "1m"
[[site]]
name = "lustre"
command = ["/bin/true"]

[[override]]
nodes = "cpu[01-10]"
expect = { gpus = 0, driver_versions = [] }
minimum.CPU_STREAM = 500000
)";

std::string ErrorOf(const std::string& text) {
  return std::string(ParseConfig(text, "a.toml").status().message());
}

TEST(ConfigTest, OverrideAppliesToItsNodesOnly) {
  const v1::Config cluster = ParseConfig(kCluster, "").value();
  const v1::Config gpu = NodeConfigs(cluster).For("gpu01");
  const v1::Config cpu = NodeConfigs(cluster).For("cpu10");
  EXPECT_EQ(gpu.expect().gpus(), 8U);
  EXPECT_EQ(gpu.daemon().interval_ms(), 60000);
  EXPECT_FALSE(gpu.minimum().contains("CPU_STREAM"));
  EXPECT_EQ(cpu.expect().gpus(), 0U);
  EXPECT_TRUE(cpu.expect().driver_versions().empty());
  EXPECT_EQ(cpu.minimum().size(), 2U);
  EXPECT_NE(PolicyHash(gpu), PolicyHash(cpu));
}

TEST(ConfigTest, FileAsPeopleSaveItReadsTheSame) {
  std::string saved = absl::StrReplaceAll(
      kCluster, {{"\n", "\r\n"}, {"[expect]", "[Expect]"}, {"GPU_BW_HTD", "gpu_bw_htd"}});
  saved = "\xef\xbb\xbf" + saved.substr(0, saved.size() - 2);
  EXPECT_EQ(StableBytes(ParseConfig(saved, "").value()),
            StableBytes(ParseConfig(kCluster, "").value()));
}

TEST(ConfigTest, MistakesNameTheirLine) {
  EXPECT_THAT(ErrorOf("[expect]\n\ngups = 8"), HasSubstr("a.toml:3: unknown key 'expect.gups'"));
  EXPECT_THAT(ErrorOf("[minimum]\nGPU_BW_H2D = 1"), HasSubstr("a.toml:2: minimum.GPU_BW_H2D"));
  EXPECT_THAT(ErrorOf("[minimum]\nGPU_BW_HTD = nan"), HasSubstr("a.toml:2:"));
  EXPECT_THAT(ErrorOf("[expect]\ngpus = -1"), HasSubstr("a.toml:2: expect.gpus: cannot be neg"));
  EXPECT_THAT(ErrorOf("[expect]\ngpus = 1.5"), HasSubstr("a.toml:2: expect.gpus"));
  EXPECT_THAT(ErrorOf("[daemon]\ninterval = 30"), HasSubstr("want a duration"));
  EXPECT_THAT(ErrorOf("[verdicts]\ngpu-lots = 'degraded'"), HasSubstr("no such finding code"));
  EXPECT_THAT(ErrorOf("[checks]\ndisabled = ['gpus']"), HasSubstr("'gpus' is no check"));
  EXPECT_THAT(ErrorOf("[[override]]\nexpect.gpus = 1"), HasSubstr("'nodes' or 'pattern'"));
  EXPECT_THAT(ErrorOf("[minimum]\nGPU_BW_HTD = 48\ngpu_bw_htd = 1"),
              HasSubstr("a.toml:3: 'minimum.gpu_bw_htd' is set twice"));
  EXPECT_THAT(ErrorOf("[expect"), HasSubstr("a.toml:1:"));
}

TEST(ConfigTest, DeepNestingIsRefused) {
  for (const size_t depth : {9999, 200000}) {
    std::string key;
    for (size_t i = 0; i < depth; ++i) key += "a.";
    EXPECT_THAT(ErrorOf(key + "a = 1"), HasSubstr("a.toml:1:"));
    EXPECT_THAT(ErrorOf("a = " + std::string(depth, '[')), HasSubstr("a.toml:1:"));
  }
}

TEST(ConfigTest, PrintedConfigurationReadsBack) {
  v1::Config config = NodeConfigs(ParseConfig(kCluster, "").value()).For("gpu01");
  config.mutable_expect()->add_gpu_products("a \"b\"\n[minimum]\\");
  EXPECT_EQ(StableBytes(ParseConfig(PrintToml(config), "").value()), StableBytes(config));
}

TEST(ConfigTest, DamagedFileIsReadOrRefusedByName) {
  std::mt19937 random(5);
  for (int round = 0; round < 1000; ++round) {
    std::string text = kCluster;
    text[random() % text.size()] = "[]{}=\".,-\n\xff 0a"[random() % 14];
    EXPECT_THAT(ErrorOf(text), testing::AnyOf("", testing::StartsWith("a.toml:"))) << text;
  }
}

TEST(ConfigTest, DeepKeysWithinDeepBracketsAreRefused) {
  std::string key;
  for (int i = 0; i < 3000; ++i) key += "a. 'b'.\"c\".";
  std::string text;
  for (int i = 0; i < 100; ++i) text += key + "a = [\n{";
  for (int i = 0; i < 100; ++i) text += "}]";
  EXPECT_THAT(ErrorOf(text), HasSubstr("a.toml:1: a dotted name has too many parts"));
}

TEST(ConfigTest, ManyFullHostNamesFitOnALine) {
  std::string nodes;
  for (int i = 0; i < 6000; ++i) nodes += "n" + std::to_string(i) + ".example.org,";
  EXPECT_EQ(ErrorOf("[[override]]\nnodes = '" + nodes + "'"), "");
}

TEST(ConfigTest, StrayCharactersAreNamedByLine) {
  for (const char* line : {"é = 1", "node = 8×", "[。]", "[=", "node = \"a\" \ufe0f"}) {
    EXPECT_THAT(ErrorOf(std::string("\n") + line), HasSubstr("a.toml:2:")) << line;
  }
}

TEST(ConfigTest, HostListsAreNotExpanded) {
  std::string text;
  for (int i = 0; i < 500; ++i) {
    text += "[[override]]\nnodes = 'r" + std::to_string(i) + "n[1-1000000]'\nexpect.gpus = 4\n";
  }
  const NodeConfigs configs(ParseConfig(text, "").value());
  EXPECT_EQ(configs.For("r499n1000000").expect().gpus(), 4U);
  EXPECT_FALSE(configs.For("r499n1000001").expect().has_gpus());
}

TEST(ConfigTest, SitesOwnNameIsNotTakenForABuiltInOne) {
  const auto config =
      ParseConfig("checks.disabled = 'GPU'\nsite = {name = 'GPU', command = 'a'}", "");
  EXPECT_THAT(config.value().checks().disabled(), testing::ElementsAre("GPU"));
}

}  // namespace
}  // namespace vitals
