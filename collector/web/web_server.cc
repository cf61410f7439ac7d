#include "collector/web/web_server.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>
#include <re2/re2.h>
#include <unistd.h>

#include "collector/metrics/metrics.h"
#include "collector/view/drains.h"
#include "collector/view/nodes.h"
#include "collector/web/assets.h"
#include "common/status.h"

namespace vitals {
namespace {

bool IsLoopback(const std::string& host) {
  return RE2::FullMatch(host, R"(localhost|::1|127(\.\d+){3})");
}

// Null for plain HTTP.
absl::StatusOr<std::unique_ptr<HttpsIdentity>> ChooseTls(const v1::CollectorConfig& config,
                                                         const Authority& authority,
                                                         const std::string& host) {
  if (config.has_http_certificate() || config.has_http_key()) {
    return HttpsIdentity::FromFiles(config.http_certificate(), config.http_key());
  }
  if (IsLoopback(host)) return nullptr;
  char own_name[256] = {};
  gethostname(own_name, sizeof own_name - 1);
  ASSIGN_OR_RETURN(const KeyPair own,
                   MakeServer(authority.keys(), {kCollectorName, "localhost", own_name, host}));
  return HttpsIdentity::FromPem(ToPem(own.certificate.get()), ToPem(own.key.get()));
}

bool IsFromBrowser(const HttpRequest& request) {
  return request.path == "/" && absl::StrContains(request.headers.Get("accept"), "text/html");
}

HttpResponse Unauthorized(const HttpRequest& request) {
  HttpResponse response =
      IsFromBrowser(request)
          ? SignInPage(/*after_wrong_token=*/request.form.contains("token"))
          : HttpResponse{
                401,
                "send 'Authorization: Bearer TOKEN', with the token in credentials/http-token\n"};
  response.headers["WWW-Authenticate"] = "Bearer realm=\"vitals\"";
  return response;
}

}  // namespace

absl::Status CannotListen(const std::string& address) {
  return absl::UnavailableError(absl::StrCat(
      "cannot listen on ", address, ": the port is in use, or the address is not this machine's"));
}

absl::StatusOr<std::unique_ptr<WebServer>> WebServer::Start(const v1::CollectorConfig& config,
                                                            const Observed& observed) {
  ASSIGN_OR_RETURN(const Address address, ParseAddress(config.http(), kDefaultHttpPort));
  ASSIGN_OR_RETURN(std::string token, observed.authority.HttpToken());
  ASSIGN_OR_RETURN(auto tls, ChooseTls(config, observed.authority, address.host));
  std::unique_ptr<WebServer> web(new WebServer(observed, std::move(token), config.page_banner()));
  auto http =
      HttpServer::Start(address, std::move(tls), std::bind_front(&WebServer::Respond, web.get()));
  if (!http.ok()) return CannotListen(address.ToString());
  web->http_ = *std::move(http);
  return web;
}

HttpResponse WebServer::Respond(const HttpRequest& request) {
  if (request.method == "POST" && request.path == "/" &&
      (request.form.contains("token") || request.form.contains("sign-out"))) {
    return ChangeSession(request);
  }
  const bool trusted = access_.HasToken(request) || access_.HasSession(request, absl::Now());
  if (!trusted && request.path != "/healthz") return Unauthorized(request);
  HttpResponse response =
      request.method == "GET" || request.method == "HEAD"
          ? Read(request)
          : HttpResponse{405, "HTTP is read-only\n", kPlainText, {{"Allow", "GET, HEAD"}}};
  response.trusted = trusted;
  return response;
}

// Either way the browser goes back to the link that it came by, which cannot lead off this server.
HttpResponse WebServer::ChangeSession(const HttpRequest& request) const {
  const std::string site = request.headers.Get("sec-fetch-site");
  if (site == "cross-site" || site == "same-site") return {403, "use the collector's own form\n"};
  const bool out = request.form.contains("sign-out");
  if (!out && !access_.IsToken(absl::StripAsciiWhitespace(request.form.Get("token")))) {
    return Unauthorized(request);
  }
  return {303,
          "",
          kPlainText,
          {{"Location", request.query.empty() ? "./" : "./?" + EncodeQuery(request.query)},
           {"Set-Cookie",
            out ? access_.EndSession(request) : access_.BeginSession(request, absl::Now())}}};
}

HttpResponse WebServer::Read(const HttpRequest& request) {
  absl::string_view path = request.path;
  if (path == "/healthz") {
    return observed_.counters.storing ? HttpResponse{200, "ok\n"}
                                      : HttpResponse{503, "cannot store reports\n"};
  }
  if (path == "/metrics" || path == "/metrics/light") {
    const auto form = path == "/metrics" ? MetricsForm::kFull : MetricsForm::kLight;
    return {200, MetricsText(observed_, form), "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (IsFromBrowser(request)) return *FindAsset("index.html");
  if (path == "/") {
    return {200, BrakeBanner(observed_.fleet.controls()->brake().cause(), /*colour=*/false) +
                     NodesText(observed_.fleet.Summaries(), absl::Now(), /*colour=*/false)};
  }
  if (path == "/page/answer") return api_.Answer(request.query);
  if (path == "/page/utilization") return api_.Utilization(request.query);
  if (absl::ConsumePrefix(&path, "/page/")) {
    if (std::optional<HttpResponse> asset = FindAsset(path)) return *std::move(asset);
  }
  return {404, "there are /, /metrics, /metrics/light and /healthz\n"};
}

}  // namespace vitals
