#include "collector/analysis/analyst.h"
#include "collector/server/pager.h"
#include "collector/server/services.h"
#include "vitals/v1/analysis_service.grpc.pb.h"

namespace vitals {
namespace {

auto WhileCallerWaits(const grpc::ServerContext* context) {
  return [context] { return context->IsCancelled() ? absl::CancelledError() : absl::OkStatus(); };
}

// The first page also has the rest of the answer.
template <typename Answer, typename Row>
absl::Status SendAnswer(absl::StatusOr<Answer> answer,
                        google::protobuf::RepeatedPtrField<Row>* (Answer::*rows)(),
                        Pager<Answer>& pager) {
  RETURN_IF_ERROR(answer.status());
  google::protobuf::RepeatedPtrField<Row> all;
  all.Swap((*answer.*rows)());
  pager.page() = *std::move(answer);
  for (Row& row : all) RETURN_IF_ERROR(pager.Add(rows, std::move(row)));
  return absl::OkStatus();
}

class AnalysisService : public v1::AnalysisService::Service {
 public:
  AnalysisService(Gate& gate, Analyst& analyst) : gate_(gate), analyst_(analyst) {}

  grpc::Status ListOffenders(grpc::ServerContext* context, const v1::OffendersQuery* query,
                             grpc::ServerWriter<v1::OffendersAnswer>* writer) override {
    return InPages(gate_, *context, *query, writer, [&](const NodeFilter& filter, auto& pager) {
      return SendAnswer(analyst_.Offenders(*query, filter, WhileCallerWaits(context)),
                        &v1::OffendersAnswer::mutable_offenders, pager);
    });
  }

  grpc::Status GetEvidence(grpc::ServerContext* context, const v1::EvidenceQuery* query,
                           v1::EvidenceAnswer* answer) override {
    return ToGrpc([&] {
      RETURN_IF_ERROR(gate_.Admit(*context, Right::kRead).status());
      ASSIGN_OR_RETURN(*answer, analyst_.Evidence(*query, WhileCallerWaits(context)));
      return absl::OkStatus();
    }());
  }

  grpc::Status Blame(grpc::ServerContext* context, const v1::BlameQuery* query,
                     grpc::ServerWriter<v1::BlameAnswer>* writer) override {
    return InPages(gate_, *context, *query, writer, [&](const NodeFilter&, auto& pager) {
      return SendAnswer(analyst_.Blame(*query, WhileCallerWaits(context)),
                        &v1::BlameAnswer::mutable_nodes, pager);
    });
  }

  grpc::Status Replay(grpc::ServerContext* context, const v1::ReplayQuery* query,
                      grpc::ServerWriter<v1::ReplayAnswer>* writer) override {
    return InPages(gate_, *context, *query, writer, [&](const NodeFilter& filter, auto& pager) {
      return SendAnswer(analyst_.Replay(*query, filter, WhileCallerWaits(context)),
                        &v1::ReplayAnswer::mutable_changes, pager);
    });
  }

  grpc::Status GetStats(grpc::ServerContext* context, const v1::StatsQuery* query,
                        grpc::ServerWriter<v1::StatsAnswer>* writer) override {
    return InPages(gate_, *context, *query, writer, [&](const NodeFilter& filter, auto& pager) {
      return analyst_.Stats(*query, filter, WhileCallerWaits(context), [&](v1::StatsRow row) {
        return pager.Add(&v1::StatsAnswer::mutable_rows, std::move(row));
      });
    });
  }

 private:
  Gate& gate_;
  Analyst& analyst_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAnalysisService(Gate& gate, Analyst& analyst) {
  return std::make_unique<AnalysisService>(gate, analyst);
}

}  // namespace vitals
