// Ownership of OpenSSL's objects, and PEM.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/string_view.h>
#include <absl/time/time.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>
#include <string>

namespace vitals {

template <auto kFree>
struct FreedBy {
  template <typename Object>
  void operator()(Object* object) const {
    kFree(object);
  }
};
template <typename Object, auto kFree>
using Owned = std::unique_ptr<Object, FreedBy<kFree>>;

using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using Bio = Owned<BIO, BIO_free_all>;

// Reads from `bytes`, which must outlive it.
Bio MemoryBio(absl::string_view bytes);

// The first of its kind in the text, or null. An encrypted key is null too.
Certificate CertificateFromPem(absl::string_view pem);
PrivateKey KeyFromPem(absl::string_view pem);

std::string ToPem(const X509* certificate);
std::string ToPem(const EVP_PKEY* key);

absl::Time ExpiryOf(const X509* certificate);

// Takes the reason for this thread's last OpenSSL failure.
std::string OpenSslReason();

}  // namespace vitals
