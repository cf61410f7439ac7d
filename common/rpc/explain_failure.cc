// gRPC reports a refused TLS handshake as it does a closed port. To tell them apart, a failed call
// is followed by a handshake of our own.
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <grpcpp/support/status.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "common/rpc/channel.h"
#include "common/rpc/openssl.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr absl::Duration kHandshakeLimit = absl::Seconds(2);

// `error` is an X509_V_ERR_ code.
std::string CertificateFault(absl::string_view whose, int64_t error) {
  switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return absl::StrCat(whose, " certificate has expired, or this machine's clock is wrong");
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return absl::StrCat(whose, " certificate is not valid yet; check this machine's clock");
    case X509_V_ERR_INVALID_PURPOSE:
    case X509_V_ERR_HOSTNAME_MISMATCH:
      return absl::StrCat(whose, " certificate was not issued for this use");
    default:
      return "these credentials come from another authority than the collector's";
  }
}

// What a collector with this authority makes of the certificate. Under TLS 1.3 it refuses a client
// only after the handshake, and gRPC then hangs up without a reason.
int VerifyAsClient(X509_STORE* authority, X509* certificate) {
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  X509_STORE_CTX_init(context.get(), authority, certificate, nullptr);
  X509_STORE_CTX_set_purpose(context.get(), X509_PURPOSE_SSL_CLIENT);
  X509_verify_cert(context.get());
  return X509_STORE_CTX_get_error(context.get());
}

// Unauthenticated if either side's certificate is refused, and Unavailable if there is no TLS.
absl::Status TryHandshake(const Address& address, const Credentials& credentials) {
  const Certificate own = CertificateFromPem(credentials.certificate);
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  X509_STORE* authority = SSL_CTX_get_cert_store(context.get());
  X509_STORE_add_cert(authority, CertificateFromPem(credentials.authority).get());
  SSL_CTX_use_certificate(context.get(), own.get());
  SSL_CTX_use_PrivateKey(context.get(), KeyFromPem(credentials.key).get());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context.get()), kCollectorName, 0);

  const Bio connection(BIO_new_ssl_connect(context.get()));
  BIO_set_conn_hostname(connection.get(), address.ToString().c_str());
  BIO_set_nbio(connection.get(), 1);
  ERR_clear_error();
  const absl::Time deadline = absl::Now() + kHandshakeLimit;
  bool done = false;
  while (!(done = BIO_do_handshake(connection.get()) > 0) && BIO_should_retry(connection.get())) {
    if (absl::Now() > deadline) return absl::UnavailableError("it does not answer");
    absl::SleepFor(absl::Milliseconds(2));
  }
  const std::string reason = OpenSslReason();
  SSL* session = nullptr;
  BIO_get_ssl(connection.get(), &session);
  if (const int64_t error = SSL_get_verify_result(session); error != X509_V_OK) {
    return absl::UnauthenticatedError(CertificateFault("the collector's", error));
  }
  if (!done) {
    return absl::UnavailableError(BIO_number_read(SSL_get_rbio(session)) > 0
                                      ? "what listens there is not a collector's gRPC port"
                                  : reason.empty() ? "it closed the connection"
                                                   : reason);
  }
  if (const int error = VerifyAsClient(authority, own.get()); error != X509_V_OK) {
    return absl::UnauthenticatedError(CertificateFault("this client's", error));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExplainFailure(const grpc::Status& status, const std::string& address,
                            const std::optional<Credentials>& credentials) {
  // The two libraries number their codes alike.
  absl::Status failure(static_cast<absl::StatusCode>(status.error_code()),
                       Excerpt(status.error_message(), 600));
  if (absl::IsUnavailable(failure) && absl::StrContains(failure.message(), "DNS resolution")) {
    failure = absl::UnavailableError("its name does not resolve");
  } else if (absl::IsUnavailable(failure) &&
             absl::StrContains(failure.message(), "Connection refused")) {
    failure = absl::UnavailableError("Connection refused");
  } else if (absl::IsUnavailable(failure) ||
             (absl::IsUnknown(failure) && absl::StrContains(failure.message(), "Stream removed"))) {
    ASSIGN_OR_RETURN(const Address parsed, ParseAddress(address, kDefaultCollectorPort));
    const absl::Status handshake =
        credentials ? TryHandshake(parsed, *credentials) : absl::OkStatus();
    failure = handshake.ok() ? absl::UnavailableError(failure.message()) : handshake;
  } else if (absl::IsDeadlineExceeded(failure)) {
    failure = absl::DeadlineExceededError("it did not answer in time");
  }
  if (absl::IsUnavailable(failure) || absl::IsDeadlineExceeded(failure)) {
    return Annotate(failure, absl::StrCat("the collector at ", address, " is unreachable"));
  }
  if (absl::IsUnauthenticated(failure) || absl::IsPermissionDenied(failure)) {
    return Annotate(failure, absl::StrCat("refused by the collector at ", address));
  }
  return failure;
}

}  // namespace vitals
