// The read-only HTTP side: /healthz, /metrics and the fleet at /.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "collector/metrics/observed.h"
#include "vitals/v1/collector_config.pb.h"

namespace httplib {
class Server;
}

namespace vitals {

inline constexpr int kDefaultHttpPort = 7448;

// An Unavailable that says what to look for.
absl::Status CannotListen(const std::string& address);

class WebServer {
 public:
  // Off loopback it speaks HTTPS, so that the token never crosses a network in the clear.
  static absl::StatusOr<std::unique_ptr<WebServer>> Start(const v1::CollectorConfig& config,
                                                          const Observed& observed);
  ~WebServer();

  const std::string& url() const { return url_; }

 private:
  WebServer() = default;

  std::unique_ptr<httplib::Server> server_;
  std::string url_;
  std::thread thread_;
};

}  // namespace vitals
