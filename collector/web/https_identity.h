// The certificate and key that HTTPS presents.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "common/worker.h"

struct gnutls_certificate_credentials_st;

namespace vitals {

struct HttpsKeys {
  std::string certificates;  // In PEM, the server's own first.
  std::string key;
  std::shared_ptr<gnutls_certificate_credentials_st> loaded;
};

// Thread-safe.
class HttpsIdentity {
 public:
  static absl::StatusOr<std::unique_ptr<HttpsIdentity>> FromPem(std::string certificates,
                                                                std::string key);
  // Follows the files as they are renewed. While they do not make a pair, the last pair stays.
  static absl::StatusOr<std::unique_ptr<HttpsIdentity>> FromFiles(
      const std::string& certificate_path, const std::string& key_path);

  std::shared_ptr<const HttpsKeys> current() const;

 private:
  absl::Status Take(std::string certificates, std::string key);
  absl::Status TakeFiles(const std::string& certificate_path, const std::string& key_path);

  mutable std::mutex mu_;
  std::shared_ptr<const HttpsKeys> current_;  // Guarded by mu_.
  std::optional<Worker> watcher_;
};

}  // namespace vitals
