#include "collector/peers/peer_watch.h"
#include "collector/server/pager.h"
#include "collector/server/services.h"
#include "vitals/v1/peer_service.grpc.pb.h"

namespace vitals {
namespace {

constexpr absl::Duration kOutliersPatience = absl::Seconds(25);  // Within the CLI's own limit.

class PeerService : public v1::PeerService::Service {
 public:
  PeerService(Gate& gate, const PeerWatch& peers) : gate_(gate), peers_(peers) {}

  grpc::Status ListOutliers(grpc::ServerContext* context, const v1::OutliersQuery* query,
                            grpc::ServerWriter<v1::OutlierPage>* writer) override {
    return InPages(gate_, *context, *query, writer, [&](const NodeFilter& filter, auto& pager) {
      if (!peers_.enabled()) {
        return absl::FailedPreconditionError("[peers] is not enabled in the collector's settings");
      }
      // Any other code would read as a collector that cannot be reached.
      if (const absl::Status level = peers_.CatchUp(kOutliersPatience); !level.ok()) {
        return absl::FailedPreconditionError(level.message());
      }
      for (v1::Outlier& row : peers_.Outliers()) {
        if (!filter.Passes(row.node())) continue;
        RETURN_IF_ERROR(pager.Add(&v1::OutlierPage::mutable_outliers, std::move(row)));
      }
      return absl::OkStatus();
    });
  }

 private:
  Gate& gate_;
  const PeerWatch& peers_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakePeerService(Gate& gate, PeerWatch& peers) {
  return std::make_unique<PeerService>(gate, peers);
}

}  // namespace vitals
