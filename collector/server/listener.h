// Accepts the connections that gRPC serves.
#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/server_builder.h>

#include <vector>

#include "common/files.h"
#include "common/rpc/channel.h"
#include "common/worker.h"

namespace vitals {

// gRPC 1.51's own listener never accepts again once it has run out of descriptors, and would take
// those that the store needs.
class Listener {
 public:
  // Fills in the port if it was 0. Connections wait from now on.
  static absl::StatusOr<std::vector<Fd>> Bind(Address* address);

  Listener(std::vector<Fd> sockets, grpc::experimental::ExternalConnectionAcceptor& server);

 private:
  absl::Duration Accept(const std::stop_token& stop);
  void SayOutOfDescriptors();

  const std::vector<Fd> sockets_;
  grpc::experimental::ExternalConnectionAcceptor& server_;
  const int64_t most_descriptors_;
  absl::Time complained_ = absl::InfinitePast();
  Worker worker_;
};

}  // namespace vitals
