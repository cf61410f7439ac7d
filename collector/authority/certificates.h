// Making and reading the certificates of one authority. Keys are ECDSA P-256.
#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <optional>
#include <string>
#include <vector>

#include "common/rpc/openssl.h"

namespace vitals {

enum class Role { kNode, kViewer, kAdmin };

const char* RoleName(Role role);
std::optional<Role> ParseRole(absl::string_view name);

// What a client's certificate says of its holder.
struct Holder {
  Role role = Role::kNode;
  std::string name;
  std::string nodes;   // A host list, for a node.
  std::string serial;  // In upper-case hexadecimal. Chosen when the certificate is made.
  absl::Time expires;
};

struct KeyPair {
  Certificate certificate;
  PrivateKey key;

  std::string Pem() const { return ToPem(certificate.get()) + ToPem(key.get()); }
};

absl::StatusOr<KeyPair> MakeAuthority(absl::Time expires);
// For client use only, so that no holder can pose as the collector.
absl::StatusOr<KeyPair> MakeClient(const KeyPair& authority, const Holder& holder);
// `hosts` are names or IP addresses. It lasts as long as the authority.
absl::StatusOr<KeyPair> MakeServer(const KeyPair& authority, const std::vector<std::string>& hosts);

// Does not verify the certificate.
absl::StatusOr<Holder> ReadHolder(const X509* certificate);

}  // namespace vitals
