// Who is calling, and whether they may.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/server_context.h>

#include <atomic>
#include <limits>
#include <memory>
#include <mutex>
#include <string>

#include "collector/authority/authority.h"
#include "collector/query/queries.h"

namespace vitals {

enum class Right { kReport, kRead, kChange };

struct Caller {
  absl::Status MayReportFor(const std::string& node) const;

  Holder holder;
  NodeFilter nodes;  // Passes every node for an admin.
  int most_calls = std::numeric_limits<int>::max();
  mutable std::atomic<int> calls = 0;  // Under way.
};

// Thread-safe.
class Gate {
 public:
  explicit Gate(const Authority& authority) : authority_(authority) {}

  // For every call, before any of its messages is read. A node gets only as far as its own service,
  // since gRPC gives the others a thread and parses their request before they can ask for Admit.
  absl::Status Screen(const grpc::AuthContext& auth, absl::string_view method);

  // TLS has verified the certificate by now. A refusal is logged. The call counts as under way
  // for as long as the result is held.
  absl::StatusOr<std::shared_ptr<const Caller>> Admit(const grpc::ServerContextBase& context,
                                                      Right right);

  // Fails once the certificate is revoked or has expired. A long call asks again as it goes.
  absl::Status StillValid(const Caller& caller) const;

  // Logs the credentials in use that are near their expiry.
  void WarnOfExpiry();

  // How many calls have come to be screened.
  int64_t arrivals() const { return arrivals_; }

 private:
  absl::StatusOr<std::shared_ptr<const Caller>> Identify(const grpc::AuthContext& auth);

  const Authority& authority_;
  std::atomic<int64_t> arrivals_ = 0;
  std::mutex mu_;
  // By certificate, so that thousands of nodes that share one also share its expanded host list.
  absl::flat_hash_map<std::string, std::shared_ptr<const Caller>> callers_;  // Guarded by mu_.
};

// For the server's credentials. It puts each call to Gate::Screen.
std::shared_ptr<grpc::AuthMetadataProcessor> MakeScreen(Gate& gate);

grpc::Status ToGrpc(const absl::Status& status);

}  // namespace vitals
