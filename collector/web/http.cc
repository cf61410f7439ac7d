#include "collector/web/http.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <netdb.h>

#include <algorithm>
#include <vector>

#include "collector/export/gzip.h"
#include "common/rpc/openssl.h"

namespace vitals {
namespace {

constexpr size_t kMaxBodyBytes = 16 << 10;
constexpr size_t kMaxHeadBytes = 64 << 10;
constexpr size_t kLeastGzippedBytes = 1024;
// Compressing more takes longer than sending it over a cluster's network.
constexpr size_t kMostGzippedBytes = 8 << 20;
constexpr size_t kLeastDownloadBytes = 1 << 20;
constexpr int kIdleSeconds = 30;
// Never reached but for a moment, while those that were displaced are closing.
constexpr int kMaxConnections = 1024;

HttpFields FieldsOf(MHD_Connection* connection, MHD_ValueKind kind) {
  HttpFields fields;
  const auto add = [](void* fields, MHD_ValueKind kind, const char* name, const char* value) {
    static_cast<HttpFields*>(fields)->emplace(
        kind == MHD_HEADER_KIND ? absl::AsciiStrToLower(name) : name, value ? value : "");
    return MHD_YES;
  };
  MHD_get_connection_values(connection, kind, add, &fields);
  return fields;
}

std::string PercentEncoded(absl::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    const bool plain = absl::ascii_isalnum(c) || absl::StrContains("-._,", c);
    encoded += plain ? std::string(1, c) : absl::StrFormat("%%%02X", c);
  }
  return encoded;
}

std::string PercentDecoded(std::string text) {
  std::ranges::replace(text, '+', ' ');
  text.resize(MHD_http_unescape(text.data()));
  return text;
}

MHD_Result QueueResponse(MHD_Connection* connection, HttpResponse response) {
  auto* body = new std::string(std::move(response.body));
  const Owned<MHD_Response, MHD_destroy_response> made(
      MHD_create_response_from_buffer_with_free_callback_cls(
          body->size(), body->data(), [](void* sent) { delete static_cast<std::string*>(sent); },
          body));
  response.headers.insert({{"Content-Type", response.type},
                           {"X-Content-Type-Options", "nosniff"},
                           {"Cache-Control", "no-store"}});
  for (const auto& [name, value] : response.headers) {
    MHD_add_response_header(made.get(), name.c_str(), value.c_str());
  }
  return MHD_queue_response(connection, response.status, made.get());
}

int SocketOf(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

}  // namespace

struct HttpCallbacks {
  // Called when the headers are in, for each piece of the body, and once more at its end.
  static MHD_Result OnRequest(void* owner, MHD_Connection* connection, const char* path,
                              const char* method, const char* /*version*/, const char* piece,
                              size_t* piece_size, void** state) {
    if (*state == nullptr) {
      *state = new std::string;
      const char* stated =
          MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
      size_t size = 0;
      if (stated == nullptr || (absl::SimpleAtoi(stated, &size) && size <= kMaxBodyBytes)) {
        return MHD_YES;
      }
      return QueueResponse(connection, {413, absl::StrCat("a request's body holds at most ",
                                                          kMaxBodyBytes, " bytes\n")});
    }
    std::string& body = *static_cast<std::string*>(*state);
    if (*piece_size > 0) {
      body.append(piece, std::exchange(*piece_size, 0));
      return body.size() <= kMaxBodyBytes ? MHD_YES : MHD_NO;
    }
    HttpServer& server = *static_cast<HttpServer*>(owner);
    const HttpRequest request = {method,
                                 path,
                                 FieldsOf(connection, MHD_GET_ARGUMENT_KIND),
                                 FieldsOf(connection, MHD_HEADER_KIND),
                                 FieldsOf(connection, MHD_COOKIE_KIND),
                                 DecodeQuery(body),
                                 server.tls_ != nullptr};
    HttpResponse response = server.handler_(request);
    if (response.body.size() >= kLeastGzippedBytes && response.body.size() <= kMostGzippedBytes &&
        absl::StrContains(request.headers.Get("accept-encoding"), "gzip")) {
      response.body = Gzipped(response.body);
      response.headers["Content-Encoding"] = "gzip";
    }
    if (response.trusted) {
      server.connections_.Use(SocketOf(connection), response.body.size() >= kLeastDownloadBytes
                                                        ? Connections::kDownload
                                                        : Connections::kTrusted);
    }
    return QueueResponse(connection, std::move(response));
  }

  static void OnRequestEnd(void* /*owner*/, MHD_Connection* /*connection*/, void** state,
                           MHD_RequestTerminationCode /*why*/) {
    delete static_cast<std::string*>(std::exchange(*state, nullptr));
  }

  // Called before the handshake, and again before the socket is closed.
  static void OnConnection(void* owner, MHD_Connection* connection, void** state,
                           MHD_ConnectionNotificationCode change) {
    using HeldKeys = std::shared_ptr<const HttpsKeys>;
    HttpServer& server = *static_cast<HttpServer*>(owner);
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
      server.connections_.Remove(SocketOf(connection));
      delete static_cast<HeldKeys*>(std::exchange(*state, nullptr));
      return;
    }
    server.connections_.Add(SocketOf(connection));
    if (server.tls_ == nullptr) return;
    auto* keys = new HeldKeys(server.tls_->current());
    *state = keys;
    void* session =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    gnutls_credentials_set(static_cast<gnutls_session_t>(session), GNUTLS_CRD_CERTIFICATE,
                           (*keys)->loaded.get());
  }
};

std::string EncodeQuery(const HttpFields& fields) {
  return absl::StrJoin(fields, "&", [](std::string* out, const auto& field) {
    absl::StrAppend(out, PercentEncoded(field.first), "=", PercentEncoded(field.second));
  });
}

HttpFields DecodeQuery(absl::string_view text) {
  HttpFields fields;
  for (const absl::string_view item : absl::StrSplit(text, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> field = absl::StrSplit(item, absl::MaxSplits('=', 1));
    fields.emplace(PercentDecoded(field.first), PercentDecoded(field.second));
  }
  return fields;
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Address address,
                                                              std::unique_ptr<HttpsIdentity> tls,
                                                              Handler handler) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.host.c_str(), absl::StrCat(address.port).c_str(), &hints, &found) != 0) {
    return absl::UnavailableError("cannot listen");
  }
  const Owned<addrinfo, freeaddrinfo> places(found);
  std::unique_ptr<HttpServer> server(new HttpServer(std::move(tls), std::move(handler)));

  unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
  std::vector<MHD_OptionItem> options = {{MHD_OPTION_CONNECTION_LIMIT, kMaxConnections},
                                         {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxHeadBytes},
                                         {MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds}};
  // The library wants a certificate of its own, though OnConnection gives each connection one.
  const auto first = server->tls_ ? server->tls_->current() : nullptr;
  if (first) {
    flags |= MHD_USE_TLS;
    const auto add = [&](MHD_OPTION option, const char* text) {
      options.push_back({option, 0, const_cast<char*>(text)});
    };
    add(MHD_OPTION_HTTPS_MEM_CERT, first->certificates.c_str());
    add(MHD_OPTION_HTTPS_MEM_KEY, first->key.c_str());
    add(MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1");
  }
  options.push_back({MHD_OPTION_END});
  for (const addrinfo* place = found; place && !server->daemon_; place = place->ai_next) {
    server->daemon_ = MHD_start_daemon(
        flags | (place->ai_family == AF_INET6 ? MHD_USE_DUAL_STACK : MHD_NO_FLAG), address.port,
        nullptr, nullptr, &HttpCallbacks::OnRequest, server.get(),           //
        MHD_OPTION_NOTIFY_COMPLETED, &HttpCallbacks::OnRequestEnd, nullptr,  //
        MHD_OPTION_NOTIFY_CONNECTION, &HttpCallbacks::OnConnection, server.get(),
        MHD_OPTION_SOCK_ADDR, place->ai_addr, MHD_OPTION_ARRAY, options.data(), MHD_OPTION_END);
  }
  if (server->daemon_ == nullptr) return absl::UnavailableError("cannot listen");
  address.port = MHD_get_daemon_info(server->daemon_, MHD_DAEMON_INFO_BIND_PORT)->port;
  server->url_ = absl::StrCat(server->tls_ ? "https://" : "http://", address.ToString(), "/");
  return server;
}

HttpServer::~HttpServer() {
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

}  // namespace vitals
