// Answering a query that only reads.
#pragma once

#include <grpcpp/support/sync_stream.h>

#include <utility>

#include "collector/server/gate.h"
#include "common/status.h"

namespace vitals {

inline constexpr size_t kAnswerPageBytes = size_t{256} << 10;

// Sends the rows of an answer in pages, for as long as the caller may have them.
template <typename Page>
class Pager {
 public:
  Pager(const Gate& gate, const Caller& caller, grpc::ServerWriter<Page>* writer)
      : gate_(gate), caller_(caller), writer_(writer) {}

  template <typename Row>
  absl::Status Add(google::protobuf::RepeatedPtrField<Row>* (Page::*rows)(), Row row) {
    bytes_ += row.ByteSizeLong();
    (page_.*rows)()->Add(std::move(row));
    return bytes_ < kAnswerPageBytes ? absl::OkStatus() : Flush();
  }

  Page& page() { return page_; }

  // The first page is sent even if it is empty, which tells a follower that it is connected.
  absl::Status Flush() {
    RETURN_IF_ERROR(gate_.StillValid(caller_));
    if (std::exchange(started_, true) && bytes_ == 0) return absl::OkStatus();
    bytes_ = 0;
    return writer_->Write(std::exchange(page_, {})) ? absl::OkStatus() : absl::CancelledError();
  }

 private:
  const Gate& gate_;
  const Caller& caller_;
  grpc::ServerWriter<Page>* writer_;
  Page page_;
  size_t bytes_ = 0;
  bool started_ = false;
};

// Admits the caller, and has `fill` give a pager the rows for the nodes that the query names.
template <typename Query, typename Page, typename Fill>
grpc::Status InPages(Gate& gate, const grpc::ServerContext& context, const Query& query,
                     grpc::ServerWriter<Page>* writer, Fill fill) {
  return ToGrpc([&] {
    ASSIGN_OR_RETURN(const auto caller, gate.Admit(context, Right::kRead));
    ASSIGN_OR_RETURN(const NodeFilter filter, NodeFilter::Of(query.nodes()));
    Pager<Page> pager(gate, *caller, writer);
    RETURN_IF_ERROR(fill(filter, pager));
    return pager.Flush();
  }());
}

}  // namespace vitals
