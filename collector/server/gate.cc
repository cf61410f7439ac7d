#include "collector/server/gate.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <grpc/grpc_security_constants.h>

#include "checks/report/codec.h"
#include "common/host_list.h"
#include "common/program.h"
#include "common/rpc/channel.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

// Each call takes memory or a thread, so one holder must not have them all.
constexpr int kMostCallsOfViewer = 96;
constexpr int kMostCallsBesidesNodes = 32;
constexpr int kMostCallsPerNode = 4;

std::shared_ptr<const Caller> Counting(const std::shared_ptr<const Caller>& caller) {
  ++caller->calls;
  return {caller.get(), [caller](const Caller*) { --caller->calls; }};
}

absl::Status RequireRight(Role role, Right right) {
  if (role == Role::kAdmin || (role == Role::kNode && right == Right::kReport) ||
      (role == Role::kViewer && right == Right::kRead)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat("these are a ", RoleName(role),
                                                  "'s credentials, which may only ",
                                                  role == Role::kNode ? "report" : "read"));
}

class CallScreen : public grpc::AuthMetadataProcessor {
 public:
  explicit CallScreen(Gate& gate) : gate_(gate) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* auth,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    const auto path = metadata.find(":path");
    const grpc::string_ref method = path == metadata.end() ? grpc::string_ref() : path->second;
    return ToGrpc(gate_.Screen(*auth, {method.data(), method.size()}));
  }

 private:
  Gate& gate_;
};

}  // namespace

absl::Status Caller::MayReportFor(const std::string& node) const {
  if (nodes.Passes(node)) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(
      "these credentials may report for ", Excerpt(holder.nodes), ", not for ", Excerpt(node)));
}

absl::Status Gate::Screen(const grpc::AuthContext& auth, absl::string_view method) {
  ++arrivals_;
  ASSIGN_OR_RETURN(const auto caller, Identify(auth));
  if (absl::StartsWith(method, "/vitals.v1.AgentService/")) return absl::OkStatus();
  absl::Status status = StillValid(*caller);
  if (status.ok()) status = RequireRight(caller->holder.role, Right::kRead);
  if (!status.ok()) Log("refused ", caller->holder.name, ": ", status.message());
  return status;
}

absl::StatusOr<std::shared_ptr<const Caller>> Gate::Admit(const grpc::ServerContextBase& context,
                                                          Right right) {
  auto caller = Identify(*context.auth_context());
  absl::Status status = caller.status();
  if (status.ok()) status = StillValid(**caller);
  if (status.ok()) status = RequireRight((*caller)->holder.role, right);
  if (status.ok()) {
    auto counted = Counting(*caller);
    if (counted->calls <= counted->most_calls) return counted;
    status = absl::ResourceExhaustedError(absl::StrCat(
        "these credentials have ", counted->most_calls, " calls open already, which is the limit"));
  }
  Log("refused ", context.peer(), ": ", status.message());
  return status;
}

absl::Status Gate::StillValid(const Caller& caller) const {
  const Holder& holder = caller.holder;
  const absl::StatusOr<bool> revoked = authority_.IsRevoked(holder);
  if (!revoked.ok()) {
    return absl::UnavailableError(
        absl::StrCat("it cannot read its revocations: ", revoked.status().message()));
  }
  if (!*revoked && absl::Now() <= holder.expires) return absl::OkStatus();
  return absl::UnauthenticatedError(
      absl::StrCat("certificate ", holder.serial, *revoked ? " has been revoked" : " has expired"));
}

absl::StatusOr<std::shared_ptr<const Caller>> Gate::Identify(const grpc::AuthContext& auth) {
  const auto found = auth.FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (found.size() != 1) return absl::UnauthenticatedError("no certificate was shown");
  const absl::string_view pem(found[0].data(), found[0].size());
  const std::string id = Digest(pem);
  std::unique_lock lock(mu_);
  if (const auto known = callers_.find(id); known != callers_.end()) return known->second;
  lock.unlock();

  auto caller = std::make_shared<Caller>();
  ASSIGN_OR_RETURN(caller->holder, ReadHolder(CertificateFromPem(pem).get()));
  if (caller->holder.role == Role::kNode) {
    if (caller->holder.nodes.empty())
      return absl::UnauthenticatedError("the certificate names no node");
    ASSIGN_OR_RETURN(caller->nodes, NodeFilter::Of(caller->holder.nodes));
    caller->most_calls = kMostCallsBesidesNodes +
                         kMostCallsPerNode * static_cast<int>(caller->nodes.names()->size());
  }
  if (caller->holder.role == Role::kViewer) caller->most_calls = kMostCallsOfViewer;
  lock.lock();
  return callers_.try_emplace(id, std::move(caller)).first->second;
}

void Gate::WarnOfExpiry() {
  const absl::Time now = absl::Now();
  std::vector<std::string> names;
  absl::Time first = absl::InfiniteFuture();
  const std::lock_guard lock(mu_);
  for (const auto& [id, caller] : callers_) {
    if (caller->calls == 0 || caller->holder.expires > now + kExpiryWarning) continue;
    names.push_back(caller->holder.name);
    first = std::min(first, caller->holder.expires);
  }
  if (names.empty()) return;
  Log("the credentials of ", Excerpt(CompressHostList(names), 400), " expire from ",
      FormatUtc(first), " on; renew them with 'vitals-collector issue'");
}

std::shared_ptr<grpc::AuthMetadataProcessor> MakeScreen(Gate& gate) {
  return std::make_shared<CallScreen>(gate);
}

grpc::Status ToGrpc(const absl::Status& status) {
  // The two libraries number their codes alike. A long message would overflow the trailers.
  return {static_cast<grpc::StatusCode>(status.code()), Excerpt(status.message(), 600)};
}

}  // namespace vitals
