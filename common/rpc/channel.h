// Mutual TLS and the channel options that clients and the collector must agree on.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <grpcpp/channel.h>

#include <memory>
#include <optional>
#include <string>

namespace vitals {

// The one name in a collector's certificate, which clients verify whatever address they dial.
inline constexpr char kCollectorName[] = "vitals-collector";
inline constexpr int kDefaultCollectorPort = 7447;
inline constexpr int kMaxMessageBytes = 16 << 20;
// Each end pings a quiet connection this often, and gives it up if no answer comes in time.
inline constexpr int kKeepaliveMs = 60000;
inline constexpr int kKeepaliveTimeoutMs = 20000;
// A fixed window. Left to size it, gRPC follows nearly every message with a ping.
inline constexpr int kWindowBytes = 1 << 20;
// Credentials that expire within this time are warned of.
inline constexpr absl::Duration kExpiryWarning = absl::Hours(24 * 30);

struct Address {
  std::string host;  // Without brackets.
  int port = 0;

  std::string ToString() const;
};

// HOST, HOST:PORT, an IPv6 address, or [IPV6]:PORT.
absl::StatusOr<Address> ParseAddress(absl::string_view text, int default_port);

// Drops gRPC's own log lines, unless GRPC_VERBOSITY is set. OpenChannel does this itself.
void QuietGrpcLog();

// The three parts of a credentials file, each in PEM.
struct Credentials {
  std::string authority;
  std::string certificate;
  std::string key;
  absl::Time expiry;
};

// Fails, naming the cause, unless the file holds all three and the key fits the certificate.
// Warns, once a day, if it is near its expiry.
absl::StatusOr<Credentials> LoadCredentials(const std::string& path);
// Its two halves.
absl::StatusOr<std::string> ReadCredentialsFile(const std::string& path);
absl::StatusOr<Credentials> ParseCredentials(const std::string& path, const std::string& pem);

// `address` is HOST or HOST:PORT. Fails only if it is malformed; nothing is dialled until a call.
absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const std::string& address,
                                                           const Credentials& credentials);

// Says why a call failed. Unavailable and DeadlineExceeded mean that the collector could not be
// reached. Unauthenticated and PermissionDenied mean that one side refused the other, as when the
// credentials come from another authority. That takes a handshake with the credentials, of up to a
// few seconds, so leave them out if they are known to be good.
absl::Status ExplainFailure(const grpc::Status& status, const std::string& address,
                            const std::optional<Credentials>& credentials);

}  // namespace vitals
