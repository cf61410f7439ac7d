// The read-only HTTP side: /healthz, /metrics and the page.
#pragma once

#include <memory>
#include <string>

#include "collector/metrics/observed.h"
#include "collector/web/access.h"
#include "collector/web/http.h"
#include "collector/web/page_api.h"
#include "vitals/v1/collector_config.pb.h"

namespace vitals {

inline constexpr int kDefaultHttpPort = 7448;

// An Unavailable that says what to look for.
absl::Status CannotListen(const std::string& address);

class WebServer {
 public:
  // Off loopback it speaks HTTPS, so that the token never crosses a network in the clear.
  static absl::StatusOr<std::unique_ptr<WebServer>> Start(const v1::CollectorConfig& config,
                                                          const Observed& observed);

  const std::string& url() const { return http_->url(); }

 private:
  WebServer(const Observed& observed, std::string token, std::string banner)
      : observed_(observed), access_(std::move(token)), api_(observed, std::move(banner)) {}

  HttpResponse Respond(const HttpRequest& request);
  HttpResponse ChangeSession(const HttpRequest& request) const;
  HttpResponse Read(const HttpRequest& request);

  const Observed observed_;
  const HttpAccess access_;
  PageApi api_;
  std::unique_ptr<HttpServer> http_;  // Last, since its threads use the rest.
};

}  // namespace vitals
