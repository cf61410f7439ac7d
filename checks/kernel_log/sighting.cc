#include "checks/kernel_log/sighting.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <re2/re2.h>

#include "checks/kernel_log/codes.h"
#include "checks/kernel_log/xid.h"

namespace vitals {
namespace {

using Meaning = Sighting::Meaning;

constexpr size_t kMaxKernelMessageBytes = 1024;  // The kernel cuts a longer one.

struct LogPattern {
  absl::string_view start;   // These two spare most lines the expression, and most runs its
  absl::string_view needle;  // compilation.
  Sighting sighting;
  LazyRE2 expression;  // Its groups may be named device, uuid, count and rest.
};

consteval Sighting Fault(std::string_view code, uint64_t count = 1) {
  return {.kind = KernelLogCode(code).name, .count = count};
}

// The driver says this beside Xid 79, or in its place.
constexpr Sighting LostGpu(Meaning meaning) {
  return {.meaning = meaning, .kind = kXidKind, .number = kXidOffTheBus, .count = 0};
}

#define ADDRESS R"((?P<device>[[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}(?:\.\d)?))"
#define MLX5 "mlx5_core " ADDRESS ": "
#define AER R"(\S+ )" ADDRESS R"(: (?:AER: +)?PCIe Bus Error: severity=)"
#define GHES R"(\{\d+\} ?\[Hardware Error\]: +)"
#define NVME R"(nvme (?P<device>nvme\d+): )"
#define EDAC(type)                                                                             \
  R"(EDAC MC\d+: (?:(?P<count>\d+) )" type R"( (?:[\w -]* )?on (?P<device>\S+) [^(]*\(|)" type \
  R"( (?:page 0x|row \d+, channel|- no information)).*?(?:(?P<rest>EDAC MC\d+: .*)|$))"

// The first that matches wins.
const LogPattern kLogPatterns[] = {
    {"NVRM: ",
     "fallen off",
     LostGpu(Meaning::kFault),
     {"NVRM: (?:GPU (?:at )?(?:PCI:)?|The NVIDIA GPU )" ADDRESS ".*fallen off the bus"}},
    {"NVRM: fallen off the bus", "", LostGpu(Meaning::kSubjectLost), {""}},
    {"NVRM: The NVIDIA GPU ", "", {Meaning::kSubject}, {"NVRM: The NVIDIA GPU " ADDRESS}},
    {"NVRM: GPU at ",
     "",
     {Meaning::kIdentity},
     {"NVRM: GPU at (?:PCI:)?" ADDRESS ": (?P<uuid>GPU-[[:xdigit:]-]{36})"}},
    {"NVRM: loading NVIDIA UNIX ", "", {Meaning::kDriverLoaded}, {""}},
    {"NVRM: ",
     "RmInitAdapter failed",
     Fault("gpu-init-failed"),
     {"NVRM: (?:GPU " ADDRESS ": )?RmInitAdapter failed"}},
    {"NVRM: API mismatch", "", Fault("driver-client-mismatch"), {""}},
    {"NVRM: ",
     "Failed to update Rx Detect Link mask",
     Fault("nvlink-detection-failed"),
     {R"(NVRM: (?:\w+:? ){0,2}Failed to update Rx)"}},
    {"Linux version ", "", {Meaning::kBoot}, {R"(Linux version \d+\.\d+\S* \(\S*@)"}},

    {"mlx5_core ", "health recovery succe", {Meaning::kReset}, {MLX5}},
    {"mlx5_core ",
     "health",
     Fault("nic-firmware-fatal"),
     {MLX5 R"(.*(?:health compromised|Fatal error \d+ detected|health recovery failed))"}},
    {"mlx5_core ",
     "failed with error code",
     Fault("nic-firmware-fatal"),
     {MLX5 ".*mlx5_(?:init|load)_one failed"}},
    {"mlx5_core ", " synd 0x", Fault("nic-firmware-error"), {MLX5 "print_health_info"}},
    {"mlx5_core ", "print_health_info", Fault("nic-firmware-error", 0), {MLX5}},
    {"mlx5_core ", "leak of a command resource", Fault("nic-firmware-error"), {MLX5}},
    {"mlx5_core ", "Port module event[error]", Fault("nic-module-error"), {MLX5}},
    {"mlx5_core ", "High Temperature", Fault("nic-module-error"), {MLX5}},

    {"EDAC MC", " CE ", Fault("memory-error-corrected"), {EDAC("CE")}},
    {"EDAC MC", " UE ", Fault("memory-error-uncorrected"), {EDAC("UE")}},
    {"EDAC ",
     "Machine Check Event",
     Fault("machine-check"),
     {R"(EDAC \w+ MC\d+: CPU \d+: Machine Check Event.*?(?:(?P<rest>EDAC MC\d+: .*)|$))"}},
    {"mce: Uncorrected hardware memory error", "", Fault("memory-error-uncorrected"), {""}},
    {"Memory failure: 0x", "hardware memory corruption", Fault("memory-error-uncorrected"), {""}},
    {"mce: [Hardware Error]: ", "Machine Check Exception", Fault("machine-check-fatal"), {""}},
    {"mce: [Hardware Error]: Machine check events logged", "", Fault("machine-check"), {""}},
    {"mce: [Hardware Error]: CPU ", "Machine Check", Fault("machine-check", 0), {""}},
    {"[Hardware Error]: Uncorrected, ", "", Fault("machine-check-fatal"), {""}},
    {"[Hardware Error]: System Fatal error", "", Fault("machine-check-fatal"), {""}},
    {"[Hardware Error]: Corrected error", "", Fault("machine-check", 0), {""}},
    {"[Hardware Error]: Deferred error", "", Fault("machine-check"), {""}},
    {"[Hardware Error]: CPU:", "|UECC", Fault("memory-error-uncorrected"), {""}},
    {"{",
     ", type: recoverable",
     {.meaning = Meaning::kSectionGrade, .severity = v1::KernelEvent::FATAL},
     {GHES R"(Error \d+, type)"}},
    {"{", ", type: ", {Meaning::kSectionGrade}, {GHES R"(Error \d+, type)"}},
    {"{",
     "section_type: memory error",
     {Meaning::kFaultIfUncorrected, KernelLogCode("memory-error-uncorrected").name},
     {GHES "section_type"}},
    {"{", "event severity: fatal", Fault("machine-check-fatal"), {GHES "event"}},
    // Without the number in braces, the firmware is telling of the boot before this one.
    {"",
     "Error]: event severity: ",
     Fault("machine-check"),
     {R"((?:\{\d+\} ?)?\[Hardware Error\]: event severity: (?:corrected|recoverable|fatal))"}},
    {"",
     " LOCKUP",
     Fault("cpu-lockup"),
     {R"((?:NMI )?watchdog: (?:CPU\d+: )?Watchdog detected hard LOCKUP)"}},
    {"", "soft lockup", Fault("cpu-lockup"), {"(?:(?:NMI )?watchdog: )?BUG: soft lockup - CPU"}},

    {"nvme nvme",
     " failure",
     Fault("nvme-lost"),
     {NVME "(?:Removing after probe|Disabling device after reset) failure"}},
    {"nvme nvme", "controller is down", Fault("nvme-error"), {NVME "controller is down"}},
    {"nvme nvme", "Device not ready", Fault("nvme-error"), {NVME "Device not ready"}},
    {"nvme nvme",
     " timeout, ",
     Fault("nvme-error"),
     {NVME "I/O .* timeout, (?:abort|reset|disable)"}},
    {"",
     " error, dev nvme",
     Fault("nvme-error"),
     {R"((?:blk_update_request: |print_req_error: )?(?:I/O|critical medium) error, dev )"
      R"((?P<device>nvme\d+))"}},

    {"", "PCIe Bus Error", Fault("pcie-error-corrected"), {AER "Correct"}},
    {"", "PCIe Bus Error", Fault("pcie-error-uncorrected"), {AER R"(Uncorrect\w+ \(Non-Fatal\))"}},
    {"", "PCIe Bus Error", Fault("pcie-error-fatal"), {AER R"(Uncorrect\w+ \(Fatal\))"}},
    {"pcieport ", "DPC: containment event", Fault("pcie-error-uncorrected"), {"pcieport " ADDRESS}},
};

#undef ADDRESS
#undef MLX5
#undef AER
#undef GHES
#undef NVME
#undef EDAC

// "NAME[1234]: segfault at ... in FILE", where the user chooses the file's long name too.
bool StartsWithProcess(absl::string_view message) {
  const size_t open = message.substr(0, 16).rfind('[');
  return open != absl::string_view::npos && open + 1 < message.size() &&
         absl::ascii_isdigit(message[open + 1]);
}

std::optional<Sighting> MatchPattern(const LogPattern& pattern, absl::string_view message) {
  constexpr int kMaxGroups = 4;
  re2::StringPiece groups[kMaxGroups];
  const RE2& expression = *pattern.expression;
  if (!expression.Match({message.data(), message.size()}, 0, message.size(), RE2::ANCHOR_START,
                        groups, 1 + expression.NumberOfCapturingGroups())) {
    return std::nullopt;
  }
  Sighting sighting = pattern.sighting;
  for (const auto& [name, index] : expression.NamedCapturingGroups()) {
    const absl::string_view text(groups[index].data(), groups[index].size());
    uint32_t count = 0;
    if (name == "device") sighting.device = text;
    if (name == "uuid") sighting.uuid = text;
    if (name == "rest") sighting.rest = text;
    if (name == "count" && absl::SimpleAtoi(text, &count)) sighting.count = count;
  }
  return sighting;
}

}  // namespace

std::optional<Sighting> Recognize(absl::string_view message) {
  if (std::optional<Sighting> xid = RecognizeXid(message)) return xid;
  if (std::optional<Sighting> sxid = RecognizeSxid(message)) return sxid;
  if (StartsWithProcess(message)) return std::nullopt;
  // Where newlines were lost, each message in the line must not cost a search of all the rest.
  const char* const end = message.end();
  message = message.substr(0, kMaxKernelMessageBytes);
  for (const LogPattern& pattern : kLogPatterns) {
    if (!absl::StartsWith(message, pattern.start) || !absl::StrContains(message, pattern.needle)) {
      continue;
    }
    std::optional<Sighting> sighting = MatchPattern(pattern, message);
    if (!sighting) continue;
    absl::string_view& rest = sighting->rest;
    if (!rest.empty()) rest = absl::string_view(rest.data(), end - rest.data());
    return sighting;
  }
  return std::nullopt;
}

}  // namespace vitals
