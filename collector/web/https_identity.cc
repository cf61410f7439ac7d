#include "collector/web/https_identity.h"

#include <absl/strings/str_cat.h>
#include <gnutls/gnutls.h>

#include "common/files.h"
#include "common/program.h"
#include "common/status.h"

namespace vitals {
namespace {

constexpr size_t kMaxPemBytes = size_t{1} << 20;
constexpr absl::Duration kRenewalLookInterval = absl::Seconds(1);

gnutls_datum_t DatumOf(std::string& text) {
  return {reinterpret_cast<unsigned char*>(text.data()), static_cast<unsigned>(text.size())};
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpsIdentity>> HttpsIdentity::FromPem(std::string certificates,
                                                                      std::string key) {
  auto identity = std::make_unique<HttpsIdentity>();
  RETURN_IF_ERROR(identity->Take(std::move(certificates), std::move(key)));
  return identity;
}

absl::StatusOr<std::unique_ptr<HttpsIdentity>> HttpsIdentity::FromFiles(
    const std::string& certificate_path, const std::string& key_path) {
  auto identity = std::make_unique<HttpsIdentity>();
  RETURN_IF_ERROR(identity->TakeFiles(certificate_path, key_path));
  identity->watcher_.emplace([=, &self = *identity, said = absl::Status()](const auto&) mutable {
    const auto before = self.current();
    const absl::Status status = self.TakeFiles(certificate_path, key_path);
    if (self.current() != before) Log("HTTPS now uses the new ", certificate_path);
    if (!status.ok() && status != said) Log("HTTPS keeps its certificate: ", status.message());
    said = status;
    return kRenewalLookInterval;
  });
  return identity;
}

std::shared_ptr<const HttpsKeys> HttpsIdentity::current() const {
  const std::lock_guard lock(mu_);
  return current_;
}

absl::Status HttpsIdentity::Take(std::string certificates, std::string key) {
  if (const auto now = current(); now && now->certificates == certificates && now->key == key) {
    return absl::OkStatus();
  }
  const gnutls_datum_t chain = DatumOf(certificates), secret = DatumOf(key);
  gnutls_certificate_credentials_t made = nullptr;
  int result = gnutls_certificate_allocate_credentials(&made);
  if (result < 0) return absl::InternalError(gnutls_strerror(result));
  std::shared_ptr<gnutls_certificate_credentials_st> loaded(made,
                                                            gnutls_certificate_free_credentials);
  result = gnutls_certificate_set_x509_key_mem(made, &chain, &secret, GNUTLS_X509_FMT_PEM);
  if (result < 0) return absl::InvalidArgumentError(gnutls_strerror(result));
  const std::lock_guard lock(mu_);
  current_ =
      std::make_shared<HttpsKeys>(std::move(certificates), std::move(key), std::move(loaded));
  return absl::OkStatus();
}

absl::Status HttpsIdentity::TakeFiles(const std::string& certificate_path,
                                      const std::string& key_path) {
  absl::Status status = [&] {
    ASSIGN_OR_RETURN(std::string certificates, ReadFile(certificate_path, kMaxPemBytes));
    ASSIGN_OR_RETURN(std::string key, ReadFile(key_path, kMaxPemBytes));
    return Take(std::move(certificates), std::move(key));
  }();
  if (status.ok()) return status;
  return absl::InvalidArgumentError(absl::StrCat("cannot use http_certificate '", certificate_path,
                                                 "' with http_key '", key_path,
                                                 "': ", status.message()));
}

}  // namespace vitals
