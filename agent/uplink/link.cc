#include "agent/uplink/link.h"

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <utility>

#include "common/status.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr absl::Duration kTrustedFor = absl::Minutes(10);

}  // namespace

Link::~Link() {
  Close();
  queue_.Shutdown();
  void* tag = nullptr;
  bool ok = false;
  while (queue_.Next(&tag, &ok)) {
  }
}

void* Link::Begin(Event event) {
  under_way_[event] = true;
  return &under_way_[event];
}

bool Link::Pump(absl::Duration until) {
  const absl::Duration wait = std::clamp(until - BootClock(), absl::ZeroDuration(), absl::Hours(1));
  const gpr_timespec deadline = gpr_time_from_micros(absl::ToInt64Microseconds(wait), GPR_TIMESPAN);
  void* tag = nullptr;
  bool ok = false;
  if (queue_.AsyncNext(&tag, &ok, gpr_convert_clock_type(deadline, GPR_CLOCK_MONOTONIC)) !=
      grpc::CompletionQueue::GOT_EVENT) {
    return false;
  }
  *static_cast<bool*>(tag) = false;
  if (tag == &under_way_[kWoken]) {
    const std::lock_guard lock(alarm_mutex_);
    alarm_.reset();
    woken_ = true;
  } else if (!ok) {
    stream_->broken = true;
  }
  return true;
}

void Link::Wake() {
  const std::lock_guard lock(alarm_mutex_);
  if (!alarm_)
    alarm_.emplace().Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &under_way_[kWoken]);
}

void Link::Stop() {
  stopped_ = true;
  Wake();
}

absl::Status Link::Open(const std::string& address, const std::string& credentials_path) {
  Close();
  // Read afresh each time, so that renewed credentials need no restart.
  ASSIGN_OR_RETURN(std::string file, ReadCredentialsFile(credentials_path));
  credentials_path_ = credentials_path;
  if (!credentials_ || file != credentials_file_) {
    ASSIGN_OR_RETURN(credentials_, ParseCredentials(credentials_path, file));
    credentials_file_ = std::move(file);
    answered_ = -absl::InfiniteDuration();
  }
  ASSIGN_OR_RETURN(const auto channel, OpenChannel(address, *credentials_));
  Stream& stream = stream_.emplace();
  stream.address = address;
  stream.stub = v1::AgentService::NewStub(channel);
  stream.call = stream.stub->AsyncStream(&stream.context, &queue_, Begin(kStarted));
  return absl::OkStatus();
}

void Link::Close() {
  if (!stream_) return;
  stream_->context.TryCancel();
  while (std::any_of(under_way_, under_way_ + kWoken, std::identity())) {
    Pump(absl::InfiniteDuration());
  }
  stream_.reset();
}

absl::Status Link::Failure() {
  stream_->call->Finish(&stream_->status, Begin(kFinished));
  const absl::Duration until = BootClock() + absl::Seconds(1);
  while (under_way_[kFinished] && Pump(until)) {
  }
  // A fleet that has just lost its collector must not greet the next with twice the handshakes.
  const bool probe = BootClock() > answered_ + kTrustedFor;
  absl::Status status =
      under_way_[kFinished] || stream_->status.ok() || stopped_
          ? absl::UnavailableError(absl::StrCat(stream_->address, " closed the connection"))
          : ExplainFailure(stream_->status, stream_->address, probe ? credentials_ : std::nullopt);
  Close();
  return status;
}

absl::Status Link::Await(Event event, absl::Duration until) {
  while (under_way_[event] && !stopped_ && Pump(until)) {
  }
  if (!under_way_[event]) return stream_->broken ? Failure() : absl::OkStatus();
  const std::string address = stream_->address;
  Close();
  return absl::DeadlineExceededError(
      absl::StrCat("the collector at ", address, " did not answer in time"));
}

v1::Downstream Link::TakeIncoming() {
  v1::Downstream message = std::exchange(stream_->incoming, {});
  answered_ = BootClock();
  stream_->call->Read(&stream_->incoming, Begin(kRead));
  on_message(message);
  return message;
}

// A daemon's stream may be months old. Loading the file warns, unless it has been renewed since.
void Link::MindExpiry() {
  if (absl::Now() < credentials_->expiry - kExpiryWarning || BootClock() < next_expiry_look_)
    return;
  next_expiry_look_ = BootClock() + absl::Hours(1);
  LoadCredentials(credentials_path_).IgnoreError();
}

absl::StatusOr<v1::Downstream> Link::Exchange(const v1::Upstream& message,
                                              absl::Duration patience) {
  MindExpiry();
  const absl::Duration until = BootClock() + patience;
  RETURN_IF_ERROR(Await(kStarted, until));
  if (!std::exchange(stream_->reading, true)) stream_->call->Read(&stream_->incoming, Begin(kRead));
  stream_->call->Write(message, Begin(kWritten));
  RETURN_IF_ERROR(Await(kWritten, until));
  if (message.reports().empty() && message.hello().node().empty()) return v1::Downstream();
  for (;;) {
    RETURN_IF_ERROR(Await(kRead, until));
    v1::Downstream answer = TakeIncoming();
    if (answer.has_ack() || answer.has_standing()) return answer;
  }
}

absl::Status Link::Idle(absl::Duration time) {
  const absl::Duration until = BootClock() + time;
  for (;;) {
    if (stream_ && stream_->broken) return Failure();
    if (stream_ && stream_->reading && !under_way_[kRead]) TakeIncoming();
    if (stopped_) return absl::CancelledError("stopping");
    if (std::exchange(woken_, false) || !Pump(until)) return absl::OkStatus();
  }
}

}  // namespace vitals
