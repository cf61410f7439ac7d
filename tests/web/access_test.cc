#include "collector/web/access.h"

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

namespace vitals {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr absl::Time kSignedIn = absl::FromUnixSeconds(1800000000);

// What a browser sends once it has been given this Set-Cookie.
HttpRequest RequestWith(const std::string& set_cookie) {
  const std::pair<std::string, std::string> cookie =
      absl::StrSplit(set_cookie.substr(0, set_cookie.find(';')), '=');
  return {.cookies = {cookie}};
}

TEST(HttpAccessTest, SessionOutlastsARestartAndEndsOnTime) {
  const HttpRequest request = RequestWith(HttpAccess("secret").BeginSession({}, kSignedIn));
  const HttpAccess restarted("secret");
  EXPECT_TRUE(restarted.HasSession(request, kSignedIn + kSessionLength - absl::Seconds(1)));
  EXPECT_FALSE(restarted.HasSession(request, kSignedIn + kSessionLength));
}

TEST(HttpAccessTest, NewTokenEndsEverySession) {
  const HttpAccess renewed("another");
  HttpRequest request = RequestWith(renewed.BeginSession({}, kSignedIn));
  request.cookies.begin()->second =
      RequestWith(HttpAccess("secret").BeginSession({}, kSignedIn)).cookies.begin()->second;
  EXPECT_FALSE(renewed.HasSession(request, kSignedIn));
}

TEST(HttpAccessTest, NoChangedOrShortenedCookieHolds) {
  const HttpAccess access("secret");
  HttpRequest request = RequestWith(access.BeginSession({}, kSignedIn));
  std::string& value = request.cookies.begin()->second;
  const std::string good = value;
  for (size_t i = 0; i < good.size(); ++i) {
    value = good;
    value[i] = good[i] == '9' ? '8' : '9';
    EXPECT_FALSE(access.HasSession(request, kSignedIn)) << value;
    value = good.substr(0, i);
    EXPECT_FALSE(access.HasSession(request, kSignedIn)) << value;
  }
}

TEST(HttpAccessTest, CookieIsSecureWhereverTheBrowserUsesTls) {
  const HttpAccess access("secret");
  EXPECT_THAT(access.BeginSession({}, kSignedIn), Not(HasSubstr("Secure")));
  EXPECT_THAT(access.BeginSession({.tls = true}, kSignedIn), HasSubstr("; Secure"));
  EXPECT_THAT(access.BeginSession({.headers = {{"origin", "https://proxy"}}}, kSignedIn),
              HasSubstr("; Secure"));
}

}  // namespace
}  // namespace vitals
