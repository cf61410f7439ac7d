#include "collector/authority/certificates.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "common/rpc/channel.h"

namespace vitals {
namespace {

// So that a node whose clock is behind can still report.
constexpr absl::Duration kBackdating = absl::Hours(24 * 365);

using Fields = std::vector<std::pair<int, std::string>>;  // By OpenSSL's NID.
using BigNumber = Owned<BIGNUM, BN_free>;

bool SetSerialAndDates(X509* certificate, absl::Time expires) {
  const BigNumber serial(BN_new());
  return BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) &&
         ASN1_TIME_set(X509_getm_notBefore(certificate),
                       absl::ToTimeT(absl::Now() - kBackdating)) &&
         ASN1_TIME_set(X509_getm_notAfter(certificate), absl::ToTimeT(expires));
}

bool SetSubject(X509* certificate, const Fields& subject) {
  return std::all_of(subject.begin(), subject.end(), [&](const auto& field) {
    const auto* text = reinterpret_cast<const unsigned char*>(field.second.c_str());
    return field.second.empty() ||
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field.first,
                                      MBSTRING_UTF8, text, -1, -1, 0) == 1;
  });
}

bool AddExtensions(X509* certificate, X509* issuer, Fields extensions) {
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  extensions.emplace_back(NID_authority_key_identifier, "keyid");
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  return std::all_of(extensions.begin(), extensions.end(), [&](const auto& field) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, field.first, field.second.c_str()));
    return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
  });
}

// Self-signed if there is no `issuer`.
absl::StatusOr<KeyPair> MakeKeyPair(const KeyPair* issuer, const Fields& subject,
                                    const Fields& extensions, absl::Time expires) {
  KeyPair made = {Certificate(X509_new()),
                  PrivateKey(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"))};
  const KeyPair& signer = issuer ? *issuer : made;
  if (issuer) expires = std::min(expires, ExpiryOf(issuer->certificate.get()));
  X509* certificate = made.certificate.get();
  if (made.key && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      X509_set_pubkey(certificate, made.key.get()) == 1 &&
      SetSerialAndDates(certificate, expires) && SetSubject(certificate, subject) &&
      X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1 &&
      AddExtensions(certificate, signer.certificate.get(), extensions) &&
      X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0) {
    return made;
  }
  return absl::InternalError("cannot make a certificate: " + OpenSslReason());
}

Fields LeafExtensions(const char* purpose) {
  return {{NID_basic_constraints, "critical,CA:FALSE"},
          {NID_key_usage, "critical,digitalSignature"},
          {NID_ext_key_usage, purpose}};
}

std::string SubjectField(const X509* certificate, int nid) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, nid, -1);
  if (index < 0) return "";
  const ASN1_STRING* text = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<size_t>(ASN1_STRING_length(text))};
}

std::string SerialOf(const X509* certificate) {
  const BigNumber number(ASN1_INTEGER_to_BN(X509_get0_serialNumber(certificate), nullptr));
  char* digits = BN_bn2hex(number.get());
  std::string serial = digits;
  OPENSSL_free(digits);
  return serial;
}

}  // namespace

const char* RoleName(Role role) {
  return role == Role::kNode ? "node" : role == Role::kViewer ? "viewer" : "admin";
}

std::optional<Role> ParseRole(absl::string_view name) {
  for (const Role role : {Role::kNode, Role::kViewer, Role::kAdmin}) {
    if (name == RoleName(role)) return role;
  }
  return std::nullopt;
}

absl::StatusOr<KeyPair> MakeAuthority(absl::Time expires) {
  return MakeKeyPair(nullptr, {{NID_commonName, "Vitals authority"}},
                     {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                      {NID_key_usage, "critical,keyCertSign"}},
                     expires);
}

absl::StatusOr<KeyPair> MakeClient(const KeyPair& authority, const Holder& holder) {
  return MakeKeyPair(&authority,
                     {{NID_organizationalUnitName, RoleName(holder.role)},
                      {NID_commonName, holder.name},
                      {NID_description, holder.nodes}},
                     LeafExtensions("clientAuth"), holder.expires);
}

absl::StatusOr<KeyPair> MakeServer(const KeyPair& authority,
                                   const std::vector<std::string>& hosts) {
  Fields extensions = LeafExtensions("serverAuth");
  extensions.emplace_back(
      NID_subject_alt_name,
      absl::StrJoin(hosts, ",", [](std::string* out, const std::string& host) {
        const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> ip(a2i_IPADDRESS(host.c_str()));
        absl::StrAppend(out, ip ? "IP:" : "DNS:", host);
      }));
  return MakeKeyPair(&authority, {{NID_commonName, kCollectorName}}, extensions,
                     absl::InfiniteFuture());
}

absl::StatusOr<Holder> ReadHolder(const X509* certificate) {
  const auto role =
      certificate ? ParseRole(SubjectField(certificate, NID_organizationalUnitName)) : std::nullopt;
  if (!role) return absl::UnauthenticatedError("the certificate names no role");
  return Holder{.role = *role,
                .name = SubjectField(certificate, NID_commonName),
                .nodes = SubjectField(certificate, NID_description),
                .serial = SerialOf(certificate),
                .expires = ExpiryOf(certificate)};
}

}  // namespace vitals
