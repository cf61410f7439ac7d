#include "common/rpc/openssl.h"

#include <openssl/err.h>

#include <cstring>

namespace vitals {
namespace {

std::string BioContents(const Bio& bio) {
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &data);
  return {data, size};
}

}  // namespace

Bio MemoryBio(absl::string_view bytes) {
  return Bio(BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size())));
}

Certificate CertificateFromPem(absl::string_view pem) {
  return Certificate(PEM_read_bio_X509(MemoryBio(pem).get(), nullptr, nullptr, nullptr));
}

PrivateKey KeyFromPem(absl::string_view pem) {
  char no_password[] = "";  // Without one, OpenSSL would prompt.
  return PrivateKey(PEM_read_bio_PrivateKey(MemoryBio(pem).get(), nullptr, nullptr, no_password));
}

std::string ToPem(const X509* certificate) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(bio.get(), certificate);
  return BioContents(bio);
}

std::string ToPem(const EVP_PKEY* key) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey(bio.get(), key, nullptr, nullptr, 0, nullptr, nullptr);
  return BioContents(bio);
}

absl::Time ExpiryOf(const X509* certificate) {
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time);
  return absl::FromTM(time, absl::UTCTimeZone());
}

std::string OpenSslReason() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_SYSTEM_ERROR(error) ? std::strerror(ERR_GET_REASON(error))
                                               : ERR_reason_error_string(error);
  return reason == nullptr ? "" : reason;
}

}  // namespace vitals
