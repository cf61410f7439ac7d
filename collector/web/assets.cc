#include "collector/web/assets.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <openssl/sha.h>

#include "collector/web/page_files.h"

namespace vitals {
namespace {

constexpr char kHtmlType[] = "text/html; charset=utf-8";
constexpr char kStrictPolicy[] =
    "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'; ";

std::optional<std::string> EmbeddedFile(absl::string_view name) {
  const auto found = PageFiles().find(std::string(name));
  return found == PageFiles().end() ? std::nullopt : std::optional(found->second);
}

const char* TypeOfAsset(absl::string_view name) {
  return absl::EndsWith(name, ".js")    ? "text/javascript; charset=utf-8"
         : absl::EndsWith(name, ".css") ? "text/css; charset=utf-8"
         : absl::EndsWith(name, ".svg") ? "image/svg+xml"
                                        : kHtmlType;
}

HttpFields PolicyHeaders(absl::string_view sources) {
  return {{"Content-Security-Policy", absl::StrCat(kStrictPolicy, sources)},
          {"Referrer-Policy", "same-origin"}};
}

}  // namespace

std::optional<HttpResponse> FindAsset(absl::string_view name) {
  return EmbeddedFile(name).transform([&](std::string body) {
    return HttpResponse{
        200, std::move(body), TypeOfAsset(name),
        PolicyHeaders("script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'")};
  });
}

HttpResponse SignInPage(bool after_wrong_token) {
  const std::string style = *EmbeddedFile("theme.css") + *EmbeddedFile("sign_in.css");
  unsigned char hash[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(style.data()), style.size(), hash);
  return {401,
          absl::StrReplaceAll(
              *EmbeddedFile("sign_in.html"),
              {{"<style></style>", absl::StrCat("<style>", style, "</style>")},
               {"{complaint}", after_wrong_token ? "That is not this collector's token." : ""}}),
          kHtmlType,
          PolicyHeaders(absl::StrCat(
              "img-src data:; style-src 'sha256-",
              absl::Base64Escape({reinterpret_cast<const char*>(hash), sizeof hash}), "'"))};
}

}  // namespace vitals
