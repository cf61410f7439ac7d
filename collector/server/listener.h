// Accepts the connections that gRPC serves.
#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/server_builder.h>

#include <deque>
#include <vector>

#include "collector/server/gate.h"
#include "collector/server/receive_watch.h"
#include "common/files.h"
#include "common/rpc/channel.h"
#include "common/worker.h"

namespace vitals {

// gRPC 1.51's own listener never accepts again once it has run out of descriptors, and would take
// those that the store needs. It would also begin a whole fleet's handshakes at once, and finish
// few of them in time.
class Listener {
 public:
  // Fills in the port if it was 0. Connections wait from now on.
  static absl::StatusOr<std::vector<Fd>> Bind(Address* address);

  Listener(std::vector<Fd> sockets, grpc::experimental::ExternalConnectionAcceptor& server,
           const Gate& gate, ReceiveWatch& watch);

 private:
  absl::Duration Accept(const std::stop_token& stop);
  bool HasRoomForHandshake();
  void SayOutOfDescriptors();

  const std::vector<Fd> sockets_;
  grpc::experimental::ExternalConnectionAcceptor& server_;
  const Gate& gate_;
  ReceiveWatch& watch_;
  const int64_t most_descriptors_;
  std::deque<absl::Duration> handshakes_;  // When each that may be under way began.
  int64_t arrivals_ = 0;
  absl::Time complained_ = absl::InfinitePast();
  Worker worker_;
};

}  // namespace vitals
