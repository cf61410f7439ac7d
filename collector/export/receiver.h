// A URL that takes POSTs.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "vitals/v1/config_export.pb.h"

namespace vitals::telemetry {

// For one thread.
class Receiver {
 public:
  struct Options {
    std::string url;
    std::string url_file;  // In place of `url`.
    v1::HttpConfig http;
    std::vector<std::string> headers;  // "Name: value". The configuration cannot replace them.
  };

  // Checks the options, and contacts nothing.
  static absl::StatusOr<std::unique_ptr<Receiver>> Open(Options options);
  virtual ~Receiver() = default;

  // Follows no redirect, and names no secret in a failure.
  //   InvalidArgument     the receiver refuses what the body holds
  //   ResourceExhausted   the body is too large
  //   Unavailable         anything else, which may pass or be mended
  virtual absl::Status Post(absl::string_view body, const std::stop_token& stop) = 0;
};

// For a part of a URL's path or query.
std::string UrlEscape(const std::string& text);

}  // namespace vitals::telemetry
