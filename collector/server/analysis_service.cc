#include "collector/server/services.h"

namespace vitals {

std::unique_ptr<grpc::Service> MakeAnalysisService(Gate& /*gate*/, Analyst& /*analysis*/) {
  return std::make_unique<grpc::Service>();
}

}  // namespace vitals
