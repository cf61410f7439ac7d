#include "collector/web/access.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "checks/report/codec.h"

namespace vitals {
namespace {

// Digests are compared, so that the time taken says nothing of the secret.
bool SameSecret(absl::string_view a, absl::string_view b) {
  return CRYPTO_memcmp(Digest(a).data(), Digest(b).data(), kDigestBytes) == 0;
}

}  // namespace

bool HttpAccess::IsToken(absl::string_view given) const { return SameSecret(given, token_); }

bool HttpAccess::HasToken(const HttpRequest& request) const {
  constexpr absl::string_view kScheme = "Bearer ";
  const std::string header = request.headers.Get("authorization");
  return absl::StartsWithIgnoreCase(header, kScheme) && IsToken(header.substr(kScheme.size()));
}

bool HttpAccess::HasSession(const HttpRequest& request, absl::Time now) const {
  const std::string value = request.cookies.Get(CookieName());
  int64_t expiry = 0;
  return absl::SimpleAtoi(value.substr(0, value.find('.')), &expiry) &&
         absl::ToUnixSeconds(now) < expiry && SameSecret(value, CookieValue(expiry));
}

std::string HttpAccess::BeginSession(const HttpRequest& request, absl::Time now) const {
  return SetCookie(request, CookieValue(absl::ToUnixSeconds(now + kSessionLength)), kSessionLength);
}

std::string HttpAccess::EndSession(const HttpRequest& request) const {
  return SetCookie(request, "", absl::ZeroDuration());
}

std::string HttpAccess::Signature(absl::string_view text) const {
  unsigned char mac[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (HMAC(EVP_sha256(), token_.data(), token_.size(),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), mac,
           &size) == nullptr) {
    std::abort();  // An empty signature would let anyone in.
  }
  return absl::BytesToHexString({reinterpret_cast<const char*>(mac), size});
}

// A browser shares cookies among a host's ports, such as tunnels to two clusters.
std::string HttpAccess::CookieName() const { return "vitals-" + Signature("name").substr(0, 8); }

std::string HttpAccess::CookieValue(int64_t expiry_unix_seconds) const {
  return absl::StrCat(expiry_unix_seconds, ".",
                      Signature(absl::StrCat("session 1 ", expiry_unix_seconds)));
}

// Lax, so that a link in a chat or a ticket opens signed in. No request can change anything.
std::string HttpAccess::SetCookie(const HttpRequest& request, const std::string& value,
                                  absl::Duration life) const {
  // Behind a proxy that ends TLS, only the browser can say that there is any.
  const bool tls = request.tls || absl::StartsWith(request.headers.Get("origin"), "https://");
  return absl::StrCat(CookieName(), "=", value, "; Path=/; Max-Age=", absl::ToInt64Seconds(life),
                      "; HttpOnly; SameSite=Lax", tls ? "; Secure" : "");
}

}  // namespace vitals
