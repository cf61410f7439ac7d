// Who may read over HTTP: whoever has the token, or the cookie that a sign-in gave for it.
#pragma once

#include <absl/time/time.h>

#include <string>

#include "collector/web/http.h"

namespace vitals {

inline constexpr absl::Duration kSessionLength = absl::Hours(7 * 24);

// A cookie is its expiry, signed with the token. So it outlasts a restart, holds at any collector
// with the same token, and ends when the token is replaced.
class HttpAccess {
 public:
  explicit HttpAccess(std::string token) : token_(std::move(token)) {}

  bool IsToken(absl::string_view given) const;
  bool HasToken(const HttpRequest& request) const;
  bool HasSession(const HttpRequest& request, absl::Time now) const;

  // Values for Set-Cookie, in answer to `request`.
  std::string BeginSession(const HttpRequest& request, absl::Time now) const;
  std::string EndSession(const HttpRequest& request) const;

 private:
  std::string Signature(absl::string_view text) const;
  std::string CookieName() const;
  std::string CookieValue(int64_t expiry_unix_seconds) const;
  std::string SetCookie(const HttpRequest& request, const std::string& value,
                        absl::Duration life) const;

  const std::string token_;
};

}  // namespace vitals
