// Changes of verdict, as one message for a chat room or a program.
#pragma once

#include <absl/types/span.h>

#include <string>
#include <vector>

#include "vitals/v1/collector.pb.h"
#include "vitals/v1/peers.pb.h"

namespace vitals::telemetry {

// A change of a node's verdict or of the brake, but not a good node's first reports.
bool IsWorthTelling(const v1::Event& event);

// A JSON object. Nodes that changed alike for one cause share a line of its `text` and an item of
// its `changes`. `incidents` are those that now stand.
std::string WebhookMessage(absl::Span<const v1::Event> events,
                           const std::vector<v1::Incident>& incidents);

}  // namespace vitals::telemetry
