// Sums up a stretch of one node's kernel log, in bounded memory.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "checks/kernel_log/log_line.h"
#include "checks/kernel_log/sighting.h"
#include "vitals/v1/report.pb.h"

namespace vitals {

class LogTally {
 public:
  enum class Source {
    kSaved,    // Says nothing of the node as it is now, so a reset or a reboot in it cures nothing.
    kLive,     // Was written since the last look.
    kBacklog,  // Live, and may be old; its lines are dated by this boot's uptime.
  };
  explicit LogTally(Source source) : source_(source) {}

  void Add(const LogLine& line);

  // `known` gives GPUs their names.
  v1::KernelLog Finish(const v1::Report& known) &&;

 private:
  // Kind, number, severity and device.
  using Key = std::tuple<absl::string_view, uint32_t, int, std::string>;

  void Apply(const Sighting& sighting, const LogLine& line);
  void Count(const Sighting& sighting, const std::string& device, const LogLine& line);
  template <typename Predicate>
  void Cure(Predicate cured);
  const std::string& DeviceKey(absl::string_view written);

  Source source_;
  std::map<Key, v1::KernelEvent> events_;
  std::map<Key, std::string> times_;  // Of their last lines, as written.
  std::map<Key, v1::KernelEvent> cured_;
  std::map<std::string, std::string> uuids_;  // By PCI address.
  v1::KernelLog log_;
  std::string subject_;
  bool section_uncorrected_ = false;
  bool after_prefix_ = false;
  std::string last_written_;  // With the next, saves parsing the same address in each line.
  std::string last_key_;
};

// A fault behind a prefix that is not understood can be neither trusted nor passed over.
bool HidesFault(const LogLine& line);
inline constexpr char kHiddenFault[] =
    "tells of a fault, but its prefix is not one of dmesg, the journal or syslog: ";

// Whether a standing fault is over once its device has been reset, or NVIDIA's driver loaded.
bool CuredByReset(absl::string_view code);
bool CuredByDriverLoad(absl::string_view code);

// "xid-79".
std::string EventCode(const v1::KernelEvent& event);

}  // namespace vitals
