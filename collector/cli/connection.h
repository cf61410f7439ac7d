// The CLI's connection to a collector.
#pragma once

#include <absl/time/time.h>

#include <memory>
#include <string>

#include "common/rpc/channel.h"
#include "common/status.h"
#include "vitals/v1/operator_service.grpc.pb.h"

namespace vitals {

struct ConnectionOptions {
  std::string config;
  std::string collector;
  std::string credentials;
};

class Connection {
 public:
  using Stub = v1::OperatorService::Stub;

  // What the options leave open comes from the environment, else the configuration, else a local
  // collector's defaults.
  static absl::StatusOr<Connection> Open(const ConnectionOptions& options);

  template <typename Service, typename Query, typename Answer>
  absl::StatusOr<Answer> Ask(grpc::Status (Service::*method)(grpc::ClientContext*, const Query&,
                                                             Answer*),
                             const Query& query) {
    grpc::ClientContext context;
    RETURN_IF_ERROR(Prepare(&context, kAnswerLimit));
    Answer answer;
    RETURN_IF_ERROR(Explain((Service(channel_).*method)(&context, query, &answer)));
    return answer;
  }

  // Gives `take` each page until it fails. With no limit, keepalives find a dead collector.
  template <typename Service, typename Query, typename Page, typename Take>
  absl::Status Read(std::unique_ptr<grpc::ClientReader<Page>> (Service::*method)(
                        grpc::ClientContext*, const Query&),
                    const Query& query, absl::Duration limit, Take take) {
    grpc::ClientContext context;
    RETURN_IF_ERROR(Prepare(&context, limit));
    Service stub(channel_);
    const auto reader = (stub.*method)(&context, query);
    for (Page page; reader->Read(&page);) RETURN_IF_ERROR(take(page));
    return Explain(reader->Finish());
  }

  static constexpr absl::Duration kAnswerLimit = absl::Seconds(30);

 private:
  Connection() = default;
  absl::Status Prepare(grpc::ClientContext* context, absl::Duration limit);
  absl::Status Explain(const grpc::Status& status) const;

  std::string address_;
  Credentials credentials_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace vitals
