#include "checks/kernel_log/tally.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <algorithm>

#include "checks/catalog.h"
#include "checks/device.h"
#include "checks/kernel_log/codes.h"
#include "common/text.h"

namespace vitals {
namespace {

// Far more than any node has. Beyond it, events are still counted, but not by device.
constexpr size_t kMaxDistinct = 256;
constexpr int kMaxEvidenceLines = 3;
constexpr size_t kMaxEvidenceBytes = 240;

void AddDevice(const std::string& key, google::protobuf::RepeatedPtrField<std::string>* keys) {
  if (keys->size() < static_cast<int>(kMaxDistinct) && !std::ranges::contains(*keys, key)) {
    *keys->Add() = key;
  }
}

}  // namespace

bool HidesFault(const LogLine& line) {
  if (line.prefix == LogLine::Prefix::kCertain || absl::StartsWith(line.message, "#")) return false;
  for (const char* start : {" NVRM: ", " nvidia-nvswitch", " mlx5_core ", " EDAC ", " mce: "}) {
    const size_t at = line.message.find(start);
    if (at == absl::string_view::npos || Recognize(line.message)) continue;
    const std::optional<Sighting> sighting = Recognize(line.message.substr(at + 1));
    if (sighting && sighting->meaning == Sighting::Meaning::kFault) return true;
  }
  return false;
}

bool CuredByReset(absl::string_view code) {
  if (code == "xid-54" || code == "xid-64" || code == "xid-79" || code == "xid-173") return false;
  return absl::StartsWith(code, "xid-") || code == KernelLogCode("gpu-init-failed").name ||
         code == KernelLogCode("nic-firmware-fatal").name;
}

bool CuredByDriverLoad(absl::string_view code) {
  return CuredByReset(code) && code != KernelLogCode("nic-firmware-fatal").name;
}

std::string EventCode(const v1::KernelEvent& event) {
  const bool numbered = event.kind() == kXidKind || event.kind() == kSxidKind;
  return numbered ? absl::StrCat(event.kind(), "-", event.number()) : event.kind();
}

void LogTally::Add(const LogLine& line) {
  // dmesg and journalctl indent what follows a newline within a message, which a user may have put
  // there in a file's name.
  const bool continued = after_prefix_ && line.indented && line.prefix == LogLine::Prefix::kNone;
  if (!continued) after_prefix_ = line.prefix != LogLine::Prefix::kNone;
  if (!line.from_kernel) return;
  for (std::optional<Sighting> sighting = Recognize(line.message); sighting;
       sighting = sighting->rest.empty() ? std::nullopt : Recognize(sighting->rest)) {
    const bool awaited = sighting->meaning == Sighting::Meaning::kSubjectLost && !subject_.empty();
    if (!continued || awaited) Apply(*sighting, line);
  }
}

const std::string& LogTally::DeviceKey(absl::string_view written) {
  if (written != last_written_) {
    last_written_ = std::string(written);
    last_key_ = NormalizePciAddress(written).value_or(Excerpt(written, 80));
  }
  return last_key_;
}

void LogTally::Apply(const Sighting& sighting, const LogLine& line) {
  const std::string& device = DeviceKey(sighting.device);
  const bool live = source_ != Source::kSaved;
  switch (sighting.meaning) {
    case Sighting::Meaning::kFault:
      return Count(sighting, device, line);
    case Sighting::Meaning::kIdentity:
      if (uuids_.size() < kMaxDistinct) uuids_[device] = std::string(sighting.uuid);
      return;
    case Sighting::Meaning::kSubject:
      subject_ = device;
      return;
    case Sighting::Meaning::kSubjectLost:
      return Count(sighting, std::exchange(subject_, ""), line);
    case Sighting::Meaning::kSectionGrade:
      section_uncorrected_ = sighting.severity == v1::KernelEvent::FATAL;
      return;
    case Sighting::Meaning::kFaultIfUncorrected:
      if (std::exchange(section_uncorrected_, false)) Count(sighting, device, line);
      return;
    case Sighting::Meaning::kReset:
      if (live) {
        AddDevice(device, log_.mutable_reset_devices());
        return Cure([&](const v1::KernelEvent& event) {
          return event.device_key() == device && CuredByReset(EventCode(event));
        });
      }
      [[fallthrough]];
    case Sighting::Meaning::kRecovered:
      AddDevice(device, log_.mutable_recovered_devices());
      return Cure([&](const v1::KernelEvent& event) {
        return event.device_key() == device && event.number() == kXidRecoveryAction;
      });
    case Sighting::Meaning::kDriverLoaded:
      if (!live) return;
      log_.set_driver_loaded(true);
      return Cure([](const v1::KernelEvent& event) { return CuredByDriverLoad(EventCode(event)); });
    case Sighting::Meaning::kBoot:
      if (live) *this = LogTally(source_);
      return;
  }
}

void LogTally::Count(const Sighting& sighting, const std::string& device, const LogLine& line) {
  Key key = {sighting.kind, sighting.number, sighting.severity, device};
  if (events_.size() >= kMaxDistinct && !events_.contains(key)) {
    std::get<std::string>(key).clear();
    const std::string code = absl::StrCat(sighting.kind, "-", sighting.number);
    const Code* listed = FindCode(code);
    if (listed == nullptr || listed->name != code) std::get<uint32_t>(key) = 0;
  }
  if (source_ == Source::kSaved && !line.time.empty())
    times_[key].assign(line.time.data(), line.time.size());
  const auto [entry, added] = events_.try_emplace(std::move(key));
  v1::KernelEvent& event = entry->second;
  if (added) {
    event.set_kind(std::string(sighting.kind));
    event.set_number(std::get<uint32_t>(entry->first));
    event.set_severity(sighting.severity);
    event.set_device_key(std::get<std::string>(entry->first));
  }
  // A storm repeats itself, so only its start is searched for lines that differ.
  if (event.evidence_size() < kMaxEvidenceLines && event.count() < 100) {
    std::string text = Excerpt(line.message, kMaxEvidenceBytes);
    if (!std::ranges::contains(event.evidence(), text)) event.add_evidence(std::move(text));
  }
  event.set_count(event.count() + sighting.count);
  if (source_ == Source::kBacklog) event.set_uptime_seconds(line.uptime_us / 1e6);
}

template <typename Predicate>
void LogTally::Cure(Predicate cured) {
  std::erase_if(events_, [&](const auto& entry) {
    if (!cured(entry.second)) return false;
    if (cured_.size() < kMaxDistinct) {
      const auto [kept, added] = cured_.insert(entry);
      if (!added) kept->second.set_count(kept->second.count() + entry.second.count());
      kept->second.set_before_reset(true);
    }
    return true;
  });
}

v1::KernelLog LogTally::Finish(const v1::Report& known) && {
  for (auto* events : {&cured_, &events_}) {
    for (auto& [key, event] : *events) {
      const auto gpu = absl::c_find_if(known.gpus(), [&event = event](const v1::Gpu& gpu) {
        return !event.device_key().empty() && gpu.pci_address() == event.device_key();
      });
      const bool named = gpu != known.gpus().end();
      event.set_device(named ? GpuDevice(*gpu).name : event.device_key());
      event.set_uuid(named && !gpu->uuid().empty() ? gpu->uuid() : uuids_[event.device_key()]);
      if (const std::optional<absl::Time> time = ParseLogTime(times_[key], absl::Now())) {
        event.set_time_unix_us(absl::ToUnixMicros(*time));
      }
      *log_.add_events() = std::move(event);
    }
  }
  return std::move(log_);
}

}  // namespace vitals
