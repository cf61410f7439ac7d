// One stream to the collector, with blocking calls.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <grpcpp/alarm.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "common/rpc/channel.h"
#include "vitals/v1/agent_service.grpc.pb.h"

namespace vitals {

// It has a completion queue of its own: the callback API of gRPC 1.51 polls from a pool of threads
// that sleep for 100 ms at a time. For use from one thread, apart from Wake and Stop.
class Link {
 public:
  Link() = default;
  ~Link();

  // Ends any earlier stream. Nothing is heard of the collector until the first Exchange.
  absl::Status Open(const std::string& address, const std::string& credentials_path);
  void Close();

  // Sends a message and, if it holds reports or names a node, waits for the answer. Any failure
  // closes the stream; its code is as for ExplainFailure.
  absl::StatusOr<v1::Downstream> Exchange(const v1::Upstream& message, absl::Duration patience);

  // Returns after a Wake or when the time is up, and fails if an open stream ends.
  absl::Status Idle(absl::Duration time);

  // Sees every message from the collector, within Exchange or Idle.
  std::function<void(const v1::Downstream&)> on_message = [](const v1::Downstream&) {};

  void Wake();
  void Stop();  // Every call fails from now on.
  bool stopped() const { return stopped_; }

 private:
  enum Event { kStarted, kWritten, kRead, kFinished, kWoken, kEvents };
  struct Stream {
    std::string address;
    std::unique_ptr<v1::AgentService::Stub> stub;
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::Upstream, v1::Downstream>> call;
    v1::Downstream incoming;
    grpc::Status status;
    bool reading = false;  // A read is always under way once the call has started.
    bool broken = false;
  };

  void* Begin(Event event);
  // Handles one event. False if `until`, on the boot clock, came first.
  bool Pump(absl::Duration until);
  absl::Status Await(Event event, absl::Duration until);
  v1::Downstream TakeIncoming();
  absl::Status Failure();
  void MindExpiry();

  grpc::CompletionQueue queue_;
  std::optional<Stream> stream_;
  std::string credentials_path_;
  absl::Duration next_expiry_look_;
  std::string credentials_file_;
  std::optional<Credentials> credentials_;               // What that text holds.
  absl::Duration answered_ = -absl::InfiniteDuration();  // When they last got an answer.
  bool under_way_[kEvents] = {};
  bool woken_ = false;
  std::atomic<bool> stopped_ = false;
  std::mutex alarm_mutex_;
  std::optional<grpc::Alarm> alarm_;  // Guarded by alarm_mutex_. Set until its event is handled.
};

}  // namespace vitals
