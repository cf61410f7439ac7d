// The socket through which a job's user marks the phases of its work, and can do nothing else.
#pragma once

#include <absl/status/status.h>
#include <sys/socket.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/run/probe_pool.h"

namespace vitals {

// The state folder is root's alone, so the socket is an abstract one, named after the folder.
class PhaseSocket {
 public:
  explicit PhaseSocket(const std::string& state_dir);

  int fd() const { return socket_.get(); }

  // Answers the requests that are waiting, and gives a report for each one granted. Never blocks.
  std::vector<v1::Report> Serve(const Surroundings& surroundings);

  // Ends the phases of the jobs that no epilog will end, and that have no step here any more.
  std::vector<v1::Report> EndAbandoned(const Surroundings& surroundings);

 private:
  absl::Status Admit(const Surroundings& surroundings, const ucred& caller, const std::string& job);

  Fd socket_;
  std::map<uid_t, absl::Duration> debts_;  // Until when each user has spent its allowance.
  std::set<std::string> unhooked_jobs_;    // Known only by their cgroups.
};

// Asks the daemon of a state folder. An empty `name` ends the job's phase. NotFound if no daemon is
// there.
absl::Status MarkPhase(const std::string& state_dir, absl::string_view job, absl::string_view name);

}  // namespace vitals
