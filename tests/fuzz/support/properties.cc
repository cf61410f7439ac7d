#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <cstdio>

#include "checks/config/config.h"
#include "checks/drain/reason.h"
#include "checks/import/aznhc_format.h"
#include "checks/report/codec.h"
#include "checks/report/json.h"
#include "checks/report/report_text.h"
#include "tests/fuzz/support/fuzzer.h"

namespace vitals {
namespace {

constexpr char kStrictToml[] = R"(
nccl.size = "16GiB"
infiniband.port = {name = "mlx5_0:1", rate_gbps = 400}
pcie.link = {devices = "gpu0", lanes = 16}
site = {name = "script", command = "/bin/true", import_output = true, output = "!/error/"}

[expect]
gpus = 2
gpu_products = "H100"
driver_versions = "580"
vbios_versions = "96"
ecc = true
persistence_mode = true
power_limit_watts = 700

[minimum]
GPU_BW_HTD = 48
GPU_BW_P2P = 335
NCCL_ALL_REDUCE = 460
IB_WRITE_GDR = 380
CPU_STREAM = 1e5

[host]
sockets = 2
threads = 4
min_dimms = 2
min_memory = "1GiB"
min_free_memory_and_swap = "1GiB"
max_load_per_core = 2
bios_versions = "1.*"
modules = "nvidia"
mount = {path = "/", type = "ext4", writable = true}
space = {path = "/", min_free_percent = 5, max_used_inodes_percent = 90}
interface = {name = "eth0", min_speed_mbps = 1000}
process = [{name = "sshd", user = "root"}, {command_line = "*miner*", forbidden = true}]
file = {path = "/proc/loadavg", tests = "r", mode = "0644", max_age = "1h", contents = "/^0/"}
)";

void RequireReadableReason(const v1::Finding& finding) {
  static const LazyRE2 kPlain = {R"([-\w ./:;,()\[\]+]+)"};
  const std::string reason = WriteReason(DrainOwner::kNode, finding, {});
  Require(RE2::FullMatch(reason, *kPlain), reason);
  Require(finding.code().empty() || ReadReason(reason).faults.size() == 1, reason);
}

}  // namespace

void Require(bool holds, absl::string_view detail, Caller caller) {
  if (holds) return;
  std::fprintf(stderr, "FINDING: the property at %s:%u does not hold: %s\n", caller.file_name(),
               caller.line(), absl::CHexEscape(detail.substr(0, 4000)).c_str());
  std::abort();
}

void RequireOk(const absl::Status& status, absl::string_view detail, Caller caller) {
  if (!status.ok()) Require(false, absl::StrCat(status.message(), " in ", detail), caller);
}

void RequireSame(absl::string_view a, absl::string_view b, Caller caller) {
  if (a == b) return;
  const size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  const size_t from = at - std::min<size_t>(at, 100);
  Require(false, absl::StrCat(a.substr(from, 200), " is not ", b.substr(from, 200)), caller);
}

void RequireSafeLine(absl::string_view line, Caller caller) {
  static const LazyRE2 kSafe = {R"([^\p{Cc}\x{2028}-\x{202e}\x{2066}-\x{2069}]*)"};
  Require(RE2::FullMatch({line.data(), line.size()}, *kSafe) &&
              google::protobuf::internal::IsStructurallyValidUTF8(line.data(), line.size()),
          line, caller);
}

void RequireSafeText(absl::string_view text, Caller caller) {
  for (const absl::string_view line : absl::StrSplit(text, '\n')) RequireSafeLine(line, caller);
}

void RequireJson(const std::string& text, Caller caller) {
  RequireSafeLine(text, caller);
  v1::SpoolConfig knows_no_key;
  RequireOk(FromJson(text, &knows_no_key), text, caller);
}

void RequireSoundReport(const v1::Report& report) {
  Require(report.verdict() != v1::VERDICT_UNSPECIFIED);
  RequireSafeText(ReportText(report, /*colour=*/false));
  RequireJson(ToJson(report));
  RequireJson(AznhcJson(report));
  if (!report.findings().empty()) RequireReadableReason(report.findings(0));

  if (report.ByteSizeLong() > kMaxReportBytes) return;
  const absl::StatusOr<SplitReport> split = SplitReport::Of(report);
  RequireOk(split.status());
  const Dictionary dictionary = split->MakeDictionary();
  const absl::StatusOr<v1::Report> unpacked = dictionary.Unpack(split->Pack(dictionary, 1));
  RequireOk(unpacked.status());
  RequireSame(StableBytes(*unpacked), StableBytes(report));
}

const v1::Config& StrictConfig() {
  static const absl::StatusOr<v1::Config> config = ParseConfig(kStrictToml, "strict");
  RequireOk(config.status());
  return *config;
}

}  // namespace vitals
