#include "collector/web/web_server.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <httplib.h>
#include <openssl/crypto.h>
#include <re2/re2.h>

#include "checks/report/codec.h"
#include "collector/metrics/metrics.h"
#include "collector/view/drains.h"
#include "collector/view/nodes.h"
#include "common/rpc/channel.h"
#include "common/status.h"

namespace vitals {
namespace {

constexpr char kPlainText[] = "text/plain; charset=utf-8";
constexpr size_t kWebThreads = 8;

bool IsLoopback(const std::string& host) {
  return RE2::FullMatch(host, R"(localhost|::1|127(\.\d+){3})");
}

absl::StatusOr<std::unique_ptr<httplib::Server>> MakeListener(const v1::CollectorConfig& config,
                                                              const Authority& authority,
                                                              const std::string& host) {
  if (config.has_http_certificate() || config.has_http_key()) {
    auto server = std::make_unique<httplib::SSLServer>(config.http_certificate().c_str(),
                                                       config.http_key().c_str());
    if (server->is_valid()) return server;
    return absl::InvalidArgumentError(absl::StrCat("cannot use http_certificate '",
                                                   config.http_certificate(), "' with http_key '",
                                                   config.http_key(), "': ", OpenSslReason()));
  }
  if (IsLoopback(host)) return std::make_unique<httplib::Server>();
  char own_name[256] = {};
  gethostname(own_name, sizeof own_name - 1);
  ASSIGN_OR_RETURN(const KeyPair own,
                   MakeServer(authority.keys(), {kCollectorName, "localhost", own_name, host}));
  return std::make_unique<httplib::SSLServer>(own.certificate.get(), own.key.get());
}

bool HasToken(const httplib::Request& request, const std::string& token) {
  constexpr absl::string_view kScheme = "Bearer ";
  const std::string header = request.get_header_value("Authorization");
  // Digests are compared, so that the time taken says nothing of the token.
  return absl::StartsWithIgnoreCase(header, kScheme) &&
         CRYPTO_memcmp(Digest(header.substr(kScheme.size())).data(), Digest(token).data(),
                       kDigestBytes) == 0;
}

void Respond(const Observed& observed, const std::string& token, const httplib::Request& request,
             httplib::Response& response) {
  const auto answer = [&](int status, const std::string& body, const char* type = kPlainText) {
    response.status = status;
    response.set_content(body, type);
  };
  const bool health = request.path == "/healthz";
  if (!health && !HasToken(request, token)) {
    response.set_header("WWW-Authenticate", "Bearer realm=\"vitals\"");
    answer(401, "send 'Authorization: Bearer TOKEN', with the token in credentials/http-token\n");
  } else if (request.method != "GET" && request.method != "HEAD") {
    response.set_header("Allow", "GET, HEAD");
    answer(405, "HTTP is read-only\n");
  } else if (health) {
    observed.counters.storing ? answer(200, "ok\n") : answer(503, "cannot store reports\n");
  } else if (request.path == "/metrics" || request.path == "/metrics/light") {
    const auto form = request.path == "/metrics" ? MetricsForm::kFull : MetricsForm::kLight;
    answer(200, MetricsText(observed, form), "text/plain; version=0.0.4; charset=utf-8");
  } else if (request.path == "/") {
    answer(200, BrakeBanner(observed.fleet.controls()->brake().cause(), /*colour=*/false) +
                    NodesText(observed.fleet.Summaries(), absl::Now(), /*colour=*/false));
  } else {
    answer(404, "there are /, /metrics and /healthz\n");
  }
}

}  // namespace

absl::Status CannotListen(const std::string& address) {
  return absl::UnavailableError(absl::StrCat(
      "cannot listen on ", address, ": the port is in use, or the address is not this machine's"));
}

absl::StatusOr<std::unique_ptr<WebServer>> WebServer::Start(const v1::CollectorConfig& config,
                                                            const Observed& observed) {
  ASSIGN_OR_RETURN(Address address, ParseAddress(config.http(), kDefaultHttpPort));
  ASSIGN_OR_RETURN(const std::string token, observed.authority.HttpToken());
  std::unique_ptr<WebServer> web(new WebServer);
  ASSIGN_OR_RETURN(web->server_, MakeListener(config, observed.authority, address.host));
  httplib::Server& server = *web->server_;
  server.new_task_queue = [] { return new httplib::ThreadPool(kWebThreads); };
  server.set_keep_alive_max_count(1);  // An idle connection would hold one of the threads.
  server.set_keep_alive_timeout(2);
  server.set_default_headers(
      {{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
  // The library's default lets a second server share the port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  // Answering before routing means that no request's body is ever read.
  server.set_pre_routing_handler([observed, token](const auto& request, auto& response) {
    // Otherwise the library answers each range with a copy, and brotli takes seconds a megabyte.
    auto& plain = const_cast<httplib::Request&>(request);
    plain.ranges.clear();
    const bool gzip = absl::StrContains(request.get_header_value("Accept-Encoding"), "gzip");
    plain.headers.erase("Accept-Encoding");
    if (gzip) plain.set_header("Accept-Encoding", "gzip");
    Respond(observed, token, request, response);
    return httplib::Server::HandlerResponse::Handled;
  });

  const std::string wanted = address.ToString();
  if (address.port == 0) {
    address.port = server.bind_to_any_port(address.host);
  } else if (!server.bind_to_port(address.host, address.port)) {
    address.port = -1;
  }
  if (address.port < 0) return CannotListen(wanted);
  const bool tls = dynamic_cast<httplib::SSLServer*>(&server) != nullptr;
  web->url_ = absl::StrCat(tls ? "https://" : "http://", address.ToString(), "/");
  web->thread_ = std::thread([&server] { server.listen_after_bind(); });
  while (!server.is_running()) std::this_thread::yield();  // Until then, stop() does nothing.
  return web;
}

WebServer::~WebServer() {
  if (!thread_.joinable()) return;
  server_->stop();
  thread_.join();
}

}  // namespace vitals
