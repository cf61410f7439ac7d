#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "collector/control/requests.h"
#include "collector/control/sweep.h"
#include "collector/peers/peer_watch.h"
#include "collector/query/queries.h"
#include "collector/server/pager.h"
#include "collector/server/services.h"
#include "common/status.h"
#include "vitals/v1/operator_service.grpc.pb.h"

namespace vitals {
namespace {

constexpr int kMaxFollowers = 64;  // Each takes a thread, as does a sweep.
constexpr int kMaxSweeps = 16;
constexpr absl::Duration kFollowInterval = absl::Milliseconds(50);

class OperatorService : public v1::OperatorService::Service {
 public:
  explicit OperatorService(const ServiceParts& parts)
      : gate_(parts.gate),
        fleet_(parts.fleet),
        store_(parts.store),
        recorder_(parts.recorder),
        daemons_(parts.daemons),
        brake_(parts.brake),
        peers_(parts.peers) {}

  grpc::Status ListNodes(grpc::ServerContext* context, const v1::NodesQuery* query,
                         grpc::ServerWriter<v1::NodePage>* writer) override {
    return InPages(gate_, *context, *query, writer, [&](const NodeFilter& filter, auto& pager) {
      AwaitPeers();
      pager.page().set_brake_cause(fleet_.controls()->brake().cause());
      for (v1::NodeSummary& node : fleet_.Summaries()) {
        if (!filter.Passes(node.node())) continue;
        RETURN_IF_ERROR(pager.Add(&v1::NodePage::mutable_nodes, std::move(node)));
      }
      return absl::OkStatus();
    });
  }

  grpc::Status GetNode(grpc::ServerContext* context, const v1::NodeQuery* query,
                       v1::NodeDetail* detail) override {
    return ToGrpc([&] {
      RETURN_IF_ERROR(gate_.Admit(*context, Right::kRead).status());
      AwaitPeers();
      ASSIGN_OR_RETURN(*detail, DescribeNode(fleet_, store_, query->node()));
      return absl::OkStatus();
    }());
  }

  grpc::Status ListEvents(grpc::ServerContext* context, const v1::EventsQuery* query,
                          grpc::ServerWriter<v1::EventPage>* writer) override {
    return InPages(gate_, *context, *query, writer, [&](const NodeFilter& filter, auto& pager) {
      const int followers = followers_ += query->follow();
      const absl::Cleanup leave = [&] { followers_ -= query->follow(); };
      if (query->follow() && followers > kMaxFollowers) {
        return absl::ResourceExhaustedError(
            absl::StrCat(kMaxFollowers, " clients are following events already"));
      }
      AwaitPeers();
      return SendEvents(*context, *query, filter, pager);
    });
  }

  grpc::Status Export(grpc::ServerContext* context, const v1::ExportQuery* query,
                      grpc::ServerWriter<v1::ReportPage>* writer) override {
    LogRange range = {.through = fleet_.latest().position};
    if (query->has_since_unix_us()) range.since_unix_us = query->since_unix_us();
    if (query->has_until_unix_us()) range.until_unix_us = query->until_unix_us();
    return InPages(gate_, *context, *query, writer, [&](const NodeFilter& filter, auto& pager) {
      return ReadReports(store_, range, filter, [&](v1::Report report) {
        return pager.Add(&v1::ReportPage::mutable_reports, std::move(report));
      });
    });
  }

  grpc::Status ListMutes(grpc::ServerContext* context, const v1::MutesQuery* /*query*/,
                         v1::MuteList* mutes) override {
    const absl::Status admitted = gate_.Admit(*context, Right::kRead).status();
    if (admitted.ok()) *mutes = MutesInForce(fleet_, absl::Now());
    return ToGrpc(admitted);
  }

  grpc::Status GetBrake(grpc::ServerContext* context, const v1::BrakeRequest* /*request*/,
                        v1::BrakeStatus* status) override {
    const absl::Status admitted = gate_.Admit(*context, Right::kRead).status();
    if (admitted.ok()) *status = DescribeBrake(fleet_, brake_, absl::Now());
    return ToGrpc(admitted);
  }

  grpc::Status Forget(grpc::ServerContext* context, const v1::ForgetRequest* request,
                      v1::ForgetResponse* response) override {
    return ToGrpc(
        Change(*context, [&](const auto&) { return PlanForget(*request, fleet_, response); }));
  }

  grpc::Status ClearNodes(grpc::ServerContext* context, const v1::ClearRequest* request,
                          v1::ClearResponse* response) override {
    return ToGrpc(
        Change(*context, [&](const auto&) { return PlanClear(*request, fleet_, response); }));
  }

  grpc::Status ChangeMute(grpc::ServerContext* context, const v1::MuteRequest* request,
                          v1::MuteList* changed) override {
    return ToGrpc(Change(*context, [&](const std::string& by) {
      return PlanMute(*request, fleet_, by, absl::Now(), changed);
    }));
  }

  grpc::Status ReleaseBrake(grpc::ServerContext* context, const v1::BrakeRequest* request,
                            v1::BrakeStatus* status) override {
    const absl::Status released =
        Change(*context, [&](const auto&) { return PlanRelease(*request, fleet_); });
    if (released.ok()) *status = DescribeBrake(fleet_, brake_, absl::Now());
    return ToGrpc(released);
  }

  grpc::Status SweepNodes(grpc::ServerContext* context, const v1::SweepQuery* query,
                          grpc::ServerWriter<v1::SweepPage>* writer) override {
    return ToGrpc([&] {
      ASSIGN_OR_RETURN(const auto caller, gate_.Admit(*context, Right::kChange));
      const absl::Cleanup leave = [&] { --sweeps_; };
      if (++sweeps_ > kMaxSweeps) {
        return absl::ResourceExhaustedError(
            absl::StrCat(kMaxSweeps, " sweeps are running already"));
      }
      const auto judge = [&] { AwaitPeers(); };
      return RunSweep(*query, fleet_, daemons_, recorder_, judge, [&](const v1::SweepPage& page) {
        RETURN_IF_ERROR(gate_.StillValid(*caller));
        return writer->Write(page) ? absl::OkStatus() : absl::CancelledError();
      });
    }());
  }

 private:
  // If that fails, the fleet as it stands is still worth showing.
  void AwaitPeers() const { peers_.CatchUp().IgnoreError(); }

  // Records, in an admin's name, the actions that `plan` gives.
  absl::Status Change(const grpc::ServerContext& context,
                      absl::FunctionRef<absl::StatusOr<Actions>(const std::string& by)> plan) {
    ASSIGN_OR_RETURN(const auto caller, gate_.Admit(context, Right::kChange));
    AwaitPeers();
    ASSIGN_OR_RETURN(Actions actions, plan(caller->holder.name));
    for (v1::Action& action : actions) action.set_by(caller->holder.name);
    return recorder_.Record(std::move(actions));
  }

  absl::Status SendEvents(const grpc::ServerContext& context, const v1::EventsQuery& query,
                          const NodeFilter& filter, Pager<v1::EventPage>& pager) {
    LogRange range = {.after = query.after_position(), .since_unix_us = query.since_unix_us()};
    while (!context.IsCancelled()) {
      const int64_t saved = recorder_.events_saved_through();
      ASSIGN_OR_RETURN(std::vector<v1::Event> events, store_.ReadEvents(range));
      if (events.empty()) {
        if (!query.follow()) return absl::OkStatus();
        RETURN_IF_ERROR(pager.Flush());
        range.after = std::max(range.after, saved);  // Spares the next poll the older events.
        absl::SleepFor(kFollowInterval);
      }
      for (v1::Event& event : events) {
        range.after = event.position();
        const bool of_drains = event.has_drain() || event.kind() == v1::Event::FORGOTTEN;
        if (!filter.Concerns(event) || (query.drains_only() && !of_drains)) continue;
        RETURN_IF_ERROR(pager.Add(&v1::EventPage::mutable_events, std::move(event)));
      }
    }
    return absl::CancelledError();
  }

  Gate& gate_;
  const Fleet& fleet_;
  Store& store_;
  Recorder& recorder_;
  Daemons& daemons_;
  const v1::BrakeConfig& brake_;
  const PeerWatch& peers_;
  std::atomic<int> followers_ = 0;
  std::atomic<int> sweeps_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeOperatorService(const ServiceParts& parts) {
  return std::make_unique<OperatorService>(parts);
}

}  // namespace vitals
