// The gRPC services. What they are given must outlast the server.
#pragma once

#include <grpcpp/server_builder.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "collector/control/daemons.h"
#include "collector/ingest/limits.h"
#include "collector/ingest/recorder.h"
#include "collector/server/gate.h"
#include "collector/server/receive_watch.h"
#include "vitals/v1/agent_service.grpc.pb.h"

namespace vitals {

class Analyst;
class PeerWatch;

struct ServiceParts {
  Gate& gate;
  const Fleet& fleet;
  Store& store;
  Recorder& recorder;
  Daemons& daemons;
  const v1::BrakeConfig& brake;
  const PeerWatch& peers;
  ReceiveWatch& receive_watch;
};

// A few threads serve every agent's stream from one completion queue. The callback API would do
// the same, but in gRPC 1.51 its threads sleep for 100 ms after each idle second.
class AgentService {
 public:
  AgentService(const ServiceParts& parts, grpc::ServerBuilder* builder);

  // Call it once the server has started.
  void Start();
  // Call it once the server has shut down. Waits for the streams to end.
  void Stop();

 private:
  class Stream;

  // Messages come as bytes, so that their size in memory is known before they are parsed.
  using Call = grpc::ServerAsyncReaderWriter<v1::Downstream, grpc::ByteBuffer>;
  struct Service : v1::AgentService::AsyncService {
    void Request(grpc::ServerContext* context, Call* call, grpc::ServerCompletionQueue* queue,
                 void* tag) {
      RequestAsyncBidiStreaming(0, context, call, queue, queue, tag);
    }
  };

  const ServiceParts parts_;
  Allowances allowances_;
  Service service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::vector<std::thread> threads_;
  std::atomic<int> streams_ = 0;  // Including those that wait for a caller.
};

// On threads of its own, since a query waits for the disk and must not hold up an agent.
std::unique_ptr<grpc::Service> MakeOperatorService(const ServiceParts& parts);
std::unique_ptr<grpc::Service> MakePeerService(Gate& gate, PeerWatch& peers);
std::unique_ptr<grpc::Service> MakeAnalysisService(Gate& gate, Analyst& analyst);

}  // namespace vitals
