// The codes that the collector gives by comparing nodes with each other and with their own past.
#pragma once

#include "checks/code.h"

namespace vitals {

inline constexpr Code kPeerCodes[] = {
    {"peer-outlier", v1::DEGRADED,
     "A device measures clearly worse than its like on other nodes. It is unhealthy once two runs "
     "in a row are far out.",
     "run the deep checks again; check its clocks, cooling and link"},
    {"peer-drift", v1::DEGRADED, "A device measures clearly worse than it did at first.",
     "check its cooling and what has changed; clear it to accept"},
    {"driver-skew", v1::DEGRADED, "The GPU driver's version is not that of most like nodes.",
     "install the same driver; clear it to accept"},
    {"vbios-skew", v1::DEGRADED, "A GPU's VBIOS version is not that of most like nodes.",
     "update the VBIOS; clear it to accept"},
    {"firmware-skew", v1::DEGRADED, "An adapter's firmware version is not that of most like nodes.",
     "update the firmware; clear it to accept"},
    {"name-shared", v1::UNKNOWN, "Two machines, or two daemons, report under one name.",
     "give each its own name and credentials, or stop one"},
};

// No figure or version is judged against fewer.
inline constexpr size_t kFewestPeerNodes = 10;

// The "device" of a fault in every copy between a node's GPUs.
inline constexpr char kAllGpus[] = "all-gpus";

consteval const Code& PeerCode(std::string_view name) { return CodeNamed(kPeerCodes, name); }

}  // namespace vitals
