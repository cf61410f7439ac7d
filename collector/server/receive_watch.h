// Ends a connection that goes on sending a message far past the limit.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/strings/string_view.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "common/worker.h"

namespace vitals {

// gRPC 1.51 holds a message whole, up to 4 GiB, before it looks at its size. So whenever the
// process has grown, this compares what the kernel has received on each connection with what has
// come out of gRPC. Thread-safe.
class ReceiveWatch {
 public:
  using Meter = std::atomic<int64_t>;

  ReceiveWatch();

  // Call it before gRPC is given the socket. It does not own it.
  void Add(int socket);
  // Add each whole message's size to it. `peer` is as gRPC names it. Never null.
  std::shared_ptr<Meter> MeterOf(absl::string_view peer);

 private:
  struct Connection;

  void Look();

  std::mutex mu_;  // Guards both. A connection stays until its descriptor is used for another.
  absl::flat_hash_map<int, std::shared_ptr<Connection>> by_socket_;
  absl::flat_hash_map<std::string, std::shared_ptr<Connection>> by_peer_;
  int64_t least_resident_bytes_ = 0;  // Since the last look.
  absl::Duration looked_at_;
  Worker worker_;
};

}  // namespace vitals
