// One simulated node's way of delivering its values, over a connection of its own.
#pragma once

#include <memory>
#include <string>

#include "tests/rigs/load/readings.h"

namespace vitals {

class LoadSender {
 public:
  virtual ~LoadSender() = default;

  // Keeps the values until Send.
  virtual void Queue(const Readings& readings, absl::Time time) = 0;
  virtual void Send() = 0;
  virtual bool Acknowledged() = 0;
};

// The agent's own ledger, spool and uplink, with the spool in memory.
class AgentSender : public LoadSender {
 public:
  virtual void Queue(v1::Report report) = 0;
  using LoadSender::Queue;
};

std::unique_ptr<AgentSender> MakeAgentSender(const std::string& node, const std::string& collector,
                                             const std::string& credentials);
// Prometheus remote write. Ends the process if a request fails.
std::unique_ptr<LoadSender> MakeRemoteWriter(const std::string& url);

}  // namespace vitals
