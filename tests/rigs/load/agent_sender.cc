#include "agent/state/spool.h"
#include "agent/uplink/uplink.h"
#include "tests/rigs/load/senders.h"

namespace vitals {
namespace {

class UplinkSender : public AgentSender {
 public:
  explicit UplinkSender(v1::Config config)
      : config_(std::move(config)), uplink_(ledger_, config_, [](const v1::Downstream&) {}) {}

  void Queue(const Readings& readings, absl::Time time) override { Queue(readings.AsReport(time)); }
  void Queue(v1::Report report) override { ledger_.Enqueue(config_, {&report, 1}); }
  void Send() override { uplink_.Wake(); }

  bool Acknowledged() override {
    Store& store = *ledger_.stores().front();
    const auto empty = [&] {
      return Spool(store).HasWaiting() ? absl::UnavailableError("") : absl::OkStatus();
    };
    return store.Transact(Store::Access::kRead, empty).ok();
  }

 private:
  const v1::Config config_;
  Ledger ledger_{""};
  Uplink uplink_;
};

}  // namespace

std::unique_ptr<AgentSender> MakeAgentSender(const std::string& node, const std::string& collector,
                                             const std::string& credentials) {
  v1::Config config;
  config.set_node(node);
  config.set_collector(collector);
  config.set_credentials(credentials);
  return std::make_unique<UplinkSender>(std::move(config));
}

}  // namespace vitals
