#include "checks/host/memory.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

namespace vitals {

void ReadMemory(const Machine& machine, v1::Host* host) {
  const std::string text = machine.ReadText("/proc/meminfo");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const auto [name, value] =
        std::pair<absl::string_view, absl::string_view>(absl::StrSplit(line, ':'));
    uint64_t kibibytes = 0;
    if (!absl::SimpleAtoi(value.substr(0, value.find('k')), &kibibytes) || kibibytes >> 52 != 0)
      continue;
    if (name == "MemTotal") host->set_memory_total_bytes(kibibytes << 10);
    if (name == "MemAvailable") host->set_memory_available_bytes(kibibytes << 10);
    if (name == "SwapTotal") host->set_swap_total_bytes(kibibytes << 10);
    if (name == "SwapFree") host->set_swap_free_bytes(kibibytes << 10);
  }
}

}  // namespace vitals
