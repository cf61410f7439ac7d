#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <grpcpp/alarm.h>

#include <algorithm>
#include <list>
#include <optional>
#include <utility>

#include "collector/fleet/orders.h"
#include "collector/server/services.h"
#include "common/host_list.h"
#include "common/program.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

// For a daemon that has stopped reading. The sweeps that it misses list it as late.
constexpr size_t kMostUnsentSweeps = 64;

}  // namespace

// Reads a message, has it committed, answers, and only then reads the next, so an agent that stops
// reading holds up only itself. Beside that flow run the writes, one at a time: the answers, and a
// daemon's orders and sweeps. It deletes itself when the call is over.
class AgentService::Stream : Daemons::Line {
 public:
  // What the completion queue hands back. Another thread may resume the stream as soon as the
  // operation has started.
  struct Tag {
    using Step = void (Stream::*)(bool ok);

    void* Then(Step step) {
      next = step;
      return this;
    }
    void Resume(bool ok) const { (stream->*next)(ok); }

    Stream* stream;
    Step next = nullptr;
  };

  // Waits for the next caller.
  static void Await(AgentService& owner) {
    ++owner.streams_;
    auto* stream = new Stream(owner);
    owner.service_.Request(&stream->context_, &stream->call_, owner.queue_.get(),
                           stream->flow_.Then(&Stream::OnCall));
  }

 private:
  explicit Stream(AgentService& owner) : owner_(owner), parts_(owner.parts_), call_(&context_) {}

  void Read() { call_.Read(&received_, flow_.Then(&Stream::OnRead)); }

  void OnCall(bool ok) {
    if (!ok) return Delete();
    Await(owner_);
    ++parts_.recorder.counters().open_streams;
    auto caller = parts_.gate.Admit(context_, Right::kReport);
    if (!caller.ok()) return Finish(caller.status());
    caller_ = *std::move(caller);
    meter_ = parts_.receive_watch.MeterOf(context_.peer());
    sender_.name = absl::StrCat(caller_->holder.name, " at ", context_.peer());
    sender_.may_report = [this](const std::string& node) { return caller_->MayReportFor(node); };
    if (caller_->holder.role != Role::kAdmin) {
      sender_.spend = [this](const std::string& node, size_t bytes) {
        return owner_.allowances_.Spend(
            node.empty() ? "certificate " + caller_->holder.serial : node, bytes, absl::Now());
      };
    }
    Read();
  }

  void OnRead(bool ok) {
    if (!ok) return Finish(absl::OkStatus());
    absl::StatusOr<v1::Upstream> message = TakeMessage();
    if (const absl::Status allowed = message.ok() ? CheckCaller() : message.status();
        !allowed.ok()) {
      ++parts_.recorder.counters().turned_away;
      Log("refused ", sender_.name, ": ", allowed.message());
      return Finish(allowed);
    }
    const bool wants_ack = !message->reports().empty();
    if (!wants_ack && message->dictionaries().empty()) return Answer({});
    parts_.recorder.Deliver(*std::move(message), &sender_,
                            [this, wants_ack](absl::StatusOr<v1::Ack> ack) {
                              if (!ack.ok()) return Finish(ack.status());
                              v1::Downstream answer;
                              if (wants_ack) *answer.mutable_ack() = *std::move(ack);
                              Answer(std::move(answer));
                            });
  }

  absl::StatusOr<v1::Upstream> TakeMessage() {
    grpc::Slice bytes;
    if (!received_.TrySingleSlice(&bytes).ok()) received_.DumpToSingleSlice(&bytes);
    received_.Clear();
    *meter_ += static_cast<int64_t>(bytes.size());
    ASSIGN_OR_RETURN(v1::Upstream message,
                     ParseUpstream({reinterpret_cast<const char*>(bytes.begin()), bytes.size()}));
    hello_.set_node(message.hello().node());
    hello_.set_daemon(message.hello().daemon());
    sweep_answer_.set_id(message.sweep_answer().id());
    sweep_answer_.set_outcome(message.sweep_answer().outcome());
    sweep_answer_.set_reason(Excerpt(message.sweep_answer().reason(), 400));
    return message;
  }

  // A daemon with another node's credentials is turned away whole, and so keeps its reports.
  absl::Status CheckCaller() const {
    RETURN_IF_ERROR(parts_.gate.StillValid(*caller_));
    if (hello_.node().empty()) return absl::OkStatus();
    if (!daemon_node_.empty() && hello_.node() != daemon_node_) {
      return absl::InvalidArgumentError("a daemon's stream serves one node");
    }
    RETURN_IF_ERROR(ValidateNodeName(hello_.node()));
    return caller_->MayReportFor(hello_.node());
  }

  void Answer(v1::Downstream answer) {
    if (sweep_answer_.id() != 0) parts_.daemons.Answer(this, sweep_answer_);
    if (!hello_.node().empty()) {
      if (hello_.daemon() && daemon_node_.empty()) {
        daemon_node_ = hello_.node();
        sender_.daemon = true;
        parts_.daemons.Connect(daemon_node_, this);
      }
      *answer.mutable_standing()->mutable_findings() =
          ReportedFindings(parts_.fleet, hello_.node());
    }
    if (!answer.has_ack() && !answer.has_standing()) return Read();
    const std::lock_guard lock(mu_);
    answer_ = std::move(answer);
    if (!writing_) WriteNext();
  }

  void SendOrders() override {
    const std::lock_guard lock(mu_);
    orders_due_ = true;
    WriteSoon();
  }

  void SendSweep(const v1::SweepRequest& request) override {
    const std::lock_guard lock(mu_);
    if (sweeps_.size() < kMostUnsentSweeps) sweeps_.push_back(request);
    WriteSoon();
  }

  // Leaves the work to the queue's threads, since the caller has the whole fleet to tell.
  void WriteSoon() {
    if (std::exchange(writing_, true)) return;
    alarm_.Set(owner_.queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC),
               write_.Then(&Stream::OnWritten));
  }

  // With mu_ held and no write under way. Orders are made as they are sent, so none is stale.
  void WriteNext() {
    writing_ = false;
    if (ending_) return call_.Finish(ToGrpc(*ending_), flow_.Then(&Stream::OnFinished));
    const bool answers = answer_.has_value();
    if (!answers && !orders_due_ && sweeps_.empty()) return;
    // A daemon that only listens is not told anything more once its credentials are revoked.
    if (!answers && !parts_.gate.StillValid(*caller_).ok()) return context_.TryCancel();
    v1::Downstream message = answers ? *std::exchange(answer_, std::nullopt) : v1::Downstream();
    if (std::exchange(orders_due_, false) || message.has_standing()) {
      *message.mutable_orders() = OrdersFor(
          parts_.fleet, message.has_standing() ? hello_.node() : daemon_node_, absl::Now());
    }
    if (!answers && !sweeps_.empty()) {
      *message.mutable_sweep() = std::move(sweeps_.front());
      sweeps_.pop_front();
    }
    writing_ = true;
    call_.Write(message, write_.Then(answers ? &Stream::OnAnswered : &Stream::OnWritten));
  }

  // A write fails only with the call, and then the flow's next step fails too.
  void OnWritten(bool /*ok*/) {
    const std::lock_guard lock(mu_);
    WriteNext();
  }

  void OnAnswered(bool ok) {
    OnWritten(ok);
    ok ? Read() : Finish(absl::CancelledError());
  }

  void Finish(const absl::Status& status) {
    if (!daemon_node_.empty()) parts_.daemons.Disconnect(daemon_node_, this);
    const std::lock_guard lock(mu_);
    ending_ = status;
    if (!writing_) WriteNext();
  }

  void OnFinished(bool /*ok*/) {
    --parts_.recorder.counters().open_streams;
    {
      const std::lock_guard finisher_has_left(mu_);
    }
    Delete();
  }

  void Delete() {
    std::atomic<int>& streams = owner_.streams_;
    delete this;
    if (--streams == 0) streams.notify_all();
  }

  AgentService& owner_;
  const ServiceParts& parts_;
  grpc::ServerContext context_;
  Call call_;

  // The flow's.
  Tag flow_ = {this};
  std::shared_ptr<const Caller> caller_;
  std::shared_ptr<ReceiveWatch::Meter> meter_;
  Sender sender_;
  grpc::ByteBuffer received_;
  v1::Hello hello_;  // Of the message that is being answered, as is `sweep_answer_`.
  v1::SweepAnswer sweep_answer_;
  std::string daemon_node_;  // Set at most once, before the stream becomes that node's line.

  std::mutex mu_;  // Guards the rest.
  Tag write_ = {this};
  grpc::Alarm alarm_;
  bool writing_ = false;
  std::optional<v1::Downstream> answer_;
  bool orders_due_ = false;
  std::list<v1::SweepRequest> sweeps_;
  std::optional<absl::Status> ending_;
};

AgentService::AgentService(const ServiceParts& parts, grpc::ServerBuilder* builder)
    : parts_(parts), queue_(builder->AddCompletionQueue()) {
  builder->RegisterService(&service_);
}

void AgentService::Start() {
  threads_.resize(std::clamp(std::thread::hardware_concurrency() / 2, 2U, 16U));
  for (std::thread& thread : threads_) {
    Stream::Await(*this);
    thread = std::thread([this] {
      void* tag = nullptr;
      for (bool ok = false; queue_->Next(&tag, &ok);) static_cast<Stream::Tag*>(tag)->Resume(ok);
    });
  }
}

void AgentService::Stop() {
  // Nothing may be started on a queue that is shut down.
  for (int left = streams_; left > 0; left = streams_) streams_.wait(left);
  queue_->Shutdown();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace vitals
