#include "common/rpc/channel.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <re2/re2.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "common/files.h"
#include "common/program.h"
#include "common/rpc/openssl.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

void WarnIfExpiring(const std::string& path, absl::Time expiry) {
  static std::atomic<int64_t> warned_day = -1;
  const absl::Time now = absl::Now();
  const int64_t day = (now - absl::UnixEpoch()) / absl::Hours(24);
  if (expiry > now && expiry < now + kExpiryWarning && warned_day.exchange(day) != day) {
    Log(path, " expires at ", FormatUtc(expiry), "; renew it with 'vitals-collector issue'");
  }
}

}  // namespace

std::string Address::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

absl::StatusOr<Address> ParseAddress(absl::string_view text, int default_port) {
  static const LazyRE2 kWithPort = {R"((?:([\w.-]+)|\[([\w:.%]+)\])(?::(\d{1,5}))?)"};
  static const LazyRE2 kBareIpv6 = {"[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*"};
  const std::string whole(text);
  if (RE2::FullMatch(whole, *kBareIpv6)) return Address{whole, default_port};
  std::string name, bracketed, digits;
  int port = default_port;
  if (!RE2::FullMatch(whole, *kWithPort, &name, &bracketed, &digits) ||
      (!digits.empty() && !absl::SimpleAtoi(digits, &port)) || port > 65535) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Excerpt(text), "' is not an address; write HOST:PORT"));
  }
  return Address{name + bracketed, port};
}

void QuietGrpcLog() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  });
}

absl::StatusOr<Credentials> LoadCredentials(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string pem, ReadCredentialsFile(path));
  return ParseCredentials(path, pem);
}

absl::StatusOr<std::string> ReadCredentialsFile(const std::string& path) {
  return ReadFile(path, size_t{1} << 20);
}

absl::StatusOr<Credentials> ParseCredentials(const std::string& path, const std::string& pem) {
  Certificate authority, own;
  const Bio bio = MemoryBio(pem);
  while (Certificate next{PEM_read_bio_X509(bio.get(), nullptr, nullptr, nullptr)}) {
    Certificate& slot = X509_check_ca(next.get()) != 0 ? authority : own;
    slot = std::move(next);
  }
  const PrivateKey key = KeyFromPem(pem);
  const char* fault = !own         ? "it holds no client certificate"
                      : !authority ? "it holds no authority's certificate"
                      : !key       ? "it holds no private key"
                      : X509_check_private_key(own.get(), key.get()) != 1
                          ? "its key does not fit its certificate"
                          : nullptr;
  ERR_clear_error();
  if (fault != nullptr) {
    return absl::InvalidArgumentError(absl::StrCat(path, " is not a credentials file: ", fault,
                                                   "; make one with 'vitals-collector issue'"));
  }
  const absl::Time expiry = ExpiryOf(own.get());
  WarnIfExpiring(path, expiry);
  return Credentials{ToPem(authority.get()), ToPem(own.get()), ToPem(key.get()), expiry};
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const std::string& address,
                                                           const Credentials& credentials) {
  ASSIGN_OR_RETURN(const Address parsed, ParseAddress(address, kDefaultCollectorPort));
  QuietGrpcLog();
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride(kCollectorName);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 30000);
  // Despite its name, this is the time allowed for connecting.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 20000);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // A new channel gets a connection of its own, and so does not inherit another's backoff.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(
      "dns:///" + parsed.ToString(),
      grpc::SslCredentials({credentials.authority, credentials.key, credentials.certificate}),
      arguments);
}

}  // namespace vitals
