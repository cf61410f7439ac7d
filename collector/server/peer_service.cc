#include "collector/server/services.h"

namespace vitals {

std::unique_ptr<grpc::Service> MakePeerService(Gate& /*gate*/, PeerWatch& /*peer*/) {
  return std::make_unique<grpc::Service>();
}

}  // namespace vitals
