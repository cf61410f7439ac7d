// An HTTP server that no number of slow or idle clients can keep from answering a new one.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "collector/web/connections.h"
#include "collector/web/https_identity.h"
#include "common/rpc/channel.h"

struct MHD_Daemon;

namespace vitals {

inline constexpr char kPlainText[] = "text/plain; charset=utf-8";

class HttpFields : public std::map<std::string, std::string> {
 public:
  using map::map;
  // Empty if it is absent.
  std::string Get(const std::string& name) const {
    const auto found = find(name);
    return found == end() ? "" : found->second;
  }
};

// All of it is decoded.
struct HttpRequest {
  std::string method;
  std::string path;
  HttpFields query;
  HttpFields headers;  // By their names in lower case.
  HttpFields cookies;
  HttpFields form;
  bool tls = false;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  const char* type = kPlainText;
  HttpFields headers;
  bool trusted = false;  // The client has shown credentials, so strangers never displace it.
};

// "a=1&b=x%20y".
std::string EncodeQuery(const HttpFields& fields);
HttpFields DecodeQuery(absl::string_view text);

class HttpServer {
 public:
  // Runs on its connection's own thread, so it may wait.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // With no `tls` it speaks plain HTTP. Unavailable if it cannot listen.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Address address,
                                                           std::unique_ptr<HttpsIdentity> tls,
                                                           Handler handler);
  ~HttpServer();

  // With the port that was chosen, if it was given as 0.
  const std::string& url() const { return url_; }

 private:
  friend struct HttpCallbacks;
  HttpServer(std::unique_ptr<HttpsIdentity> tls, Handler handler)
      : tls_(std::move(tls)), handler_(std::move(handler)) {}

  const std::unique_ptr<HttpsIdentity> tls_;
  const Handler handler_;
  Connections connections_;
  MHD_Daemon* daemon_ = nullptr;
  std::string url_;
};

}  // namespace vitals
