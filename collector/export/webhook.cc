// A webhook on changes of verdict.
#include <absl/time/clock.h>

#include "collector/export/receiver.h"
#include "collector/export/sinks.h"
#include "collector/export/webhook_message.h"
#include "collector/view/incidents.h"
#include "common/status.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kWebhookBatchBytes = size_t{8} << 20;

class Webhook : public Sink {
 public:
  Webhook(std::unique_ptr<Receiver> receiver, absl::Duration gather, const Fleet& fleet)
      : receiver_(std::move(receiver)), gather_(gather), fleet_(fleet) {}

  void AddEvent(const v1::Event& event) override {
    if (!IsWorthTelling(event)) return;
    events_.push_back(event);
    bytes_ += event.ByteSizeLong();
  }

  bool full() const override { return bytes_ >= kWebhookBatchBytes; }

  bool ready() const override {
    return events_.empty() || full() ||
           absl::AbsDuration(absl::Now() - absl::FromUnixMicros(events_[0].time_unix_us())) >=
               gather_;
  }

  absl::Status Flush(const std::stop_token& stop, Tally* tally) override {
    if (events_.empty()) return absl::OkStatus();
    const std::vector<v1::Incident> incidents = FindIncidents(fleet_.Summaries());
    for (size_t count = events_.size(); !events_.empty();) {
      const auto part = absl::MakeConstSpan(events_).subspan(0, count);
      const absl::Status status = receiver_->Post(WebhookMessage(part, incidents), stop);
      // The changes of a long outage can be more than the receiver takes at once.
      if (part.size() > 1 &&
          (absl::IsResourceExhausted(status) || absl::IsInvalidArgument(status))) {
        count = part.size() / 2;
        continue;
      }
      RETURN_IF_ERROR(status);
      ++tally->sent;
      events_.erase(events_.begin(), events_.begin() + std::ssize(part));
    }
    bytes_ = 0;
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<Receiver> receiver_;
  const absl::Duration gather_;
  const Fleet& fleet_;
  std::vector<v1::Event> events_;
  size_t bytes_ = 0;
};

}  // namespace

MadeSink MakeWebhook(const v1::WebhookConfig& config, const Fleet& fleet) {
  if (config.url().empty() == config.url_file().empty()) {
    return absl::InvalidArgumentError("give either url_file or url");
  }
  ASSIGN_OR_RETURN(auto receiver, Receiver::Open({.url = config.url(),
                                                  .url_file = config.url_file(),
                                                  .http = config.http(),
                                                  .headers = {"Content-Type: application/json"}}));
  return std::make_unique<Webhook>(std::move(receiver), absl::Milliseconds(config.gather_ms()),
                                   fleet);
}

}  // namespace vitals::telemetry
