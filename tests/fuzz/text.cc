// The parsers of short text. The input's first word chooses one, and the rest is given to it.
#include "common/text.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <ranges>
#include <set>

#include "checks/deep/gpu_selection.h"
#include "checks/device.h"
#include "checks/drain/reason.h"
#include "checks/drain/slurm.h"
#include "checks/host/mount_table.h"
#include "checks/host/pattern.h"
#include "checks/kernel_log/tally.h"
#include "checks/report/json.h"
#include "common/host_list.h"
#include "common/host_set.h"
#include "common/rpc/channel.h"
#include "common/time_range.h"
#include "common/units.h"
#include "tests/fuzz/support/fuzzer.h"

namespace vitals {
namespace {

using Pair = std::pair<absl::string_view, absl::string_view>;

Pair FirstLineAndRest(absl::string_view text) {
  return absl::StrSplit(text, absl::MaxSplits('\n', 1));
}

// What holds bytes that are not UTF-8 cannot be read back.
template <typename Record>
void RequireStorable(const Record& record) {
  Require(Record().ParseFromString(record.SerializeAsString()));
}

void Escapes(absl::string_view text) {
  RequireSafeLine(Printable(text));
  RequireSame(Printable(Printable(text)), Printable(text));
  RequireSame(ValidUtf8(Excerpt(text, 20)), Excerpt(text, 20));
  RequireSafeLine(JsonString(text));
  v1::Report report;
  RequireOk(FromJson(absl::StrCat("{\"job\":", JsonString(text), "}"), &report));
  RequireSame(report.job(), ValidUtf8(text));
}

// Sorting needs a strict order.
void Order(absl::string_view text) {
  const auto [a, rest] = FirstLineAndRest(text);
  const auto [b, c] = FirstLineAndRest(rest);
  Require(NaturalLess(a, b) + NaturalLess(b, a) == (a != b));
  Require(!NaturalLess(a, b) || !NaturalLess(b, c) || NaturalLess(a, c));
}

void Hosts(absl::string_view text) {
  const absl::StatusOr<HostSet> set = HostSet::Parse(text);
  if (set.ok() && set->size() > 2000) return;
  const absl::StatusOr<std::vector<std::string>> names = ExpandHostList(text);
  Require(names.ok() == set.ok());
  if (!names.ok()) return;
  Require(names->size() == set->size());
  const std::set<std::string> distinct(names->begin(), names->end());
  for (const std::string& name : distinct | std::views::take(20)) {
    RequireOk(ValidateNodeName(name));
    for (const std::string& near : {name, name + "0", name.substr(0, name.size() - 1)}) {
      Require(set->Contains(near) == distinct.contains(near), near);
    }
  }
  const absl::StatusOr<std::vector<std::string>> again = ExpandHostList(CompressHostList(*names));
  RequireOk(again.status());
  Require(again->size() == distinct.size() && std::set(again->begin(), again->end()) == distinct);
}

void Units(absl::string_view text) {
  if (const auto duration = ParseDuration(text); duration.ok()) {
    Require(*duration >= absl::ZeroDuration());
    Require(ParseDuration(DurationText(*duration)) == duration, DurationText(*duration));
  }
  if (const auto size = ParseSize(text); size.ok()) Require(ParseSize(FormatSize(*size)) == size);
  const absl::Time now = absl::FromUnixSeconds(1800000000);
  if (const auto time = ParseTimeOrAge(text, now); time.ok()) {
    const absl::StatusOr<absl::Time> again = ParseTimeOrAge(FormatUtc(*time), now);
    Require(again.ok() && absl::AbsDuration(*again - *time) < absl::Microseconds(1));
  }
}

void Addresses(absl::string_view text) {
  if (const auto pci = NormalizePciAddress(text)) Require(NormalizePciAddress(*pci) == pci);
  const absl::StatusOr<Address> address = ParseAddress(text, 1);
  // "[a%b]" is taken, and is left to fail when it is resolved.
  if (!address.ok() || (address->host.contains('%') && !address->host.contains(':'))) return;
  const absl::StatusOr<Address> again = ParseAddress(address->ToString(), 2);
  Require(again.ok() && again->host == address->host && again->port == address->port);
}

void Scontrol(absl::string_view text) {
  RequireStorable(ParseSlurmState(text));
  const auto nodes = ParseSlurmNodes(text);
  if (!nodes.ok()) return;
  for (const auto& [name, view] : *nodes) RequireStorable(view);
}

// Anyone who may run scontrol can write a reason, and what is read from it is written again.
void Reason(absl::string_view text) {
  const ReasonContents contents = ReadReason(Excerpt(text, 2000));
  if (contents.faults.empty()) return;
  v1::Hold hold;
  hold.mutable_validations()->Add(contents.faults.begin(), contents.faults.end());
  RequireStorable(hold);
  v1::Finding finding;
  finding.set_code(contents.faults[0].code());
  finding.set_device(contents.faults[0].device());
  finding.set_device_key(contents.faults[0].device_key());
  finding.set_action("reset it");
  const std::string reason = WriteReason(DrainOwner::kFleet, finding, hold);
  RequireSafeLine(reason);
  Require(IsOwnReason(DrainOwner::kFleet, reason) && !ReadReason(reason).faults.empty(), reason);
}

void KernelLines(absl::string_view text) {
  LogTally tally(LogTally::Source::kBacklog);
  for (const absl::string_view raw : absl::StrSplit(text, '\n')) {
    const LogLine line = ParseLogLine(raw);
    tally.Add(line);
    if (HidesFault(line)) Require(line.prefix != LogLine::Prefix::kCertain);
    if (line.time.empty()) continue;
    const auto time = ParseLogTime(line.time, absl::FromUnixSeconds(1800000000));
    Require(!time || InTimeRange(*time));
  }
  RequireStorable(std::move(tally).Finish({}));
}

void Mounts(absl::string_view text) {
  const MountTable table(text);
  for (const MountEntry* mount : table.Lasting()) Require(!mount->options.empty());
}

void Patterns(absl::string_view text) {
  const auto [pattern, subject] = FirstLineAndRest(text);
  Pattern(pattern).UnmetBy(subject);
  // A configuration's text is UTF-8.
  const std::string literal = ValidUtf8(pattern);
  Require(Pattern(LiteralPattern(literal)).Matches(literal), literal);
}

void MigInstancesAndVisibleDevices(absl::string_view text) {
  const auto [visible, listing] = FirstLineAndRest(text);
  v1::Report known;
  for (const int index : {0, 1}) {
    v1::Gpu& gpu = *known.add_gpus();
    gpu.set_index(index);
    gpu.set_uuid(absl::StrCat("GPU-", index));
    gpu.set_mig_enabled(index == 1);
  }
  const auto targets = VisibleTargets(known, ParseMigInstances(listing), visible, text.size() % 2);
  if (!targets.ok()) return;
  for (const CudaTarget& target : *targets) Require(target.gpu != nullptr);
}

constexpr std::pair<absl::string_view, void (*)(absl::string_view)> kParsers[] = {
    {"escapes ", Escapes},
    {"order ", Order},
    {"hosts ", Hosts},
    {"units ", Units},
    {"address ", Addresses},
    {"scontrol ", Scontrol},
    {"reason ", Reason},
    {"kernel ", KernelLines},
    {"mounts ", Mounts},
    {"pattern ", Patterns},
    {"mig ", MigInstancesAndVisibleDevices},
};

}  // namespace

void FuzzOne(absl::string_view input) {
  for (const auto& [word, parser] : kParsers) {
    if (absl::ConsumePrefix(&input, word)) return parser(input);
  }
}

bool MutateInput(std::string*, std::mt19937&) { return false; }

}  // namespace vitals
