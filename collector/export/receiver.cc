#include "collector/export/receiver.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <curl/curl.h>
#include <re2/re2.h>

#include <algorithm>

#include "collector/export/secrets.h"
#include "common/program.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kMaxAnswerBytes = size_t{64} << 10;
constexpr absl::Duration kLongestRetryAfter = absl::Minutes(5);
constexpr int kPollMs = 200;

template <typename Type, auto Free>
using CurlOwned = std::unique_ptr<Type, decltype([](Type* owned) { Free(owned); })>;

struct UrlParts {
  bool tls = false;
  bool loopback = false;
  bool has_user = false;
  std::string path;
  std::string query;
};

// The failure does not quote the URL.
absl::StatusOr<UrlParts> SplitUrl(const std::string& text) {
  const CurlOwned<CURLU, curl_url_cleanup> url(curl_url());
  const bool parsed = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  const auto part = [&](CURLUPart which) {
    char* found = nullptr;
    curl_url_get(url.get(), which, &found, 0);
    const CurlOwned<char, curl_free> owner(found);
    return std::string(found ? found : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (!parsed || (scheme != "http" && scheme != "https")) {
    return absl::InvalidArgumentError("want a URL that starts with https:// or http://");
  }
  return UrlParts{
      .tls = scheme == "https",
      .loopback = RE2::FullMatch(part(CURLUPART_HOST), R"((?i)localhost|\[::1\]|127(\.\d+){3})"),
      .has_user = !part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty(),
      .path = part(CURLUPART_PATH),
      .query = part(CURLUPART_QUERY)};
}

absl::Status CheckHeader(const std::string& name, const Receiver::Options& options) {
  if (!RE2::FullMatch(name, "[A-Za-z0-9_-]+")) {
    return absl::InvalidArgumentError(absl::StrCat("'", Excerpt(name), "' is not a header's name"));
  }
  const auto is_it = [&](absl::string_view line) {
    return absl::StartsWithIgnoreCase(line, name + ":");
  };
  if (std::ranges::any_of(options.headers, is_it) || is_it("Content-Length:")) {
    return absl::InvalidArgumentError(absl::StrCat("the header ", name, " cannot be set"));
  }
  return absl::OkStatus();
}

absl::Status CheckHttpConfig(const Receiver::Options& options) {
  const v1::HttpConfig& http = options.http;
  if (http.has_token_file() + !http.token_command().empty() + http.has_password_file() > 1) {
    return absl::InvalidArgumentError(
        "give only one of http.token_file, http.token_command and http.password_file");
  }
  if (http.has_username() != http.has_password_file()) {
    return absl::InvalidArgumentError("http.username and http.password_file go together");
  }
  if (http.has_key_file() && !http.has_certificate_file()) {
    return absl::InvalidArgumentError("http.key_file needs http.certificate_file");
  }
  if (http.timeout_ms() <= 0) return absl::InvalidArgumentError("http.timeout cannot be zero");
  for (const auto& [name, path] : http.header_files()) RETURN_IF_ERROR(CheckHeader(name, options));
  for (const auto& [name, value] : http.headers()) {
    RETURN_IF_ERROR(CheckHeader(name, options));
    if (absl::EqualsIgnoreCase(name, "Authorization")) {
      return absl::InvalidArgumentError("Authorization is a secret; use http.header_files");
    }
    if (!RE2::FullMatch(value, "[ -~]+")) {
      return absl::InvalidArgumentError(absl::StrCat("the header ", name, " must be plain text"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckUrl(const UrlParts& url, const Receiver::Options& options) {
  const v1::HttpConfig& http = options.http;
  if (url.has_user) {
    return absl::InvalidArgumentError(
        "the URL holds a user or a password; use http.username and http.password_file");
  }
  const bool secret = http.has_token_file() || !http.token_command().empty() ||
                      http.has_password_file() || !http.header_files().empty() ||
                      !options.url_file.empty();
  if (secret && !url.tls && !url.loopback && !http.allow_cleartext()) {
    return absl::InvalidArgumentError(
        "a secret would cross the network in the clear; use https, or set http.allow_cleartext");
  }
  return absl::OkStatus();
}

size_t KeepAnswer(char* bytes, size_t /*one*/, size_t size, void* kept) {
  auto& answer = *static_cast<std::string*>(kept);
  answer.append(bytes, std::min(size, kMaxAnswerBytes - answer.size()));
  return size;
}

class CurlReceiver : public Receiver {
 public:
  // What a request needs from files.
  struct Request {
    std::string url;
    bool loopback = false;
    std::vector<std::string> headers;
    std::vector<std::pair<std::string, std::string>>
        hidden;  // Each secret, and what stands for it.

    void Hide(const std::string& secret) { hidden.emplace_back(secret, "[secret]"); }
    void AddSecret(absl::string_view start, const std::string& secret) {
      headers.push_back(absl::StrCat(start, secret));
      Hide(secret);
    }
  };

  explicit CurlReceiver(Options options)
      : options_(std::move(options)),
        token_({options_.http.token_command().begin(), options_.http.token_command().end()}) {}

  absl::StatusOr<Request> Prepare() const {
    const v1::HttpConfig& http = options_.http;
    Request request = {.url = options_.url, .headers = options_.headers};
    if (!options_.url_file.empty()) {
      ASSIGN_OR_RETURN(request.url, ReadSecret(options_.url_file));
    }
    const absl::StatusOr<UrlParts> url = SplitUrl(request.url);
    RETURN_IF_ERROR(Annotate(url.ok() ? CheckUrl(*url, options_) : url.status(),
                             options_.url_file.empty() ? "url" : options_.url_file));
    request.loopback = url->loopback;
    if (!options_.url_file.empty()) {
      const std::string last = url->path.substr(url->path.rfind('/') + 1);
      for (const std::string& part : {url->path, last, url->query}) {
        if (part.size() > 1) request.Hide(part);
      }
    }
    for (const auto& [name, value] : http.headers()) request.headers.push_back(name + ": " + value);
    for (const auto& [name, path] : http.header_files()) {
      ASSIGN_OR_RETURN(const std::string value, ReadSecret(path));
      request.AddSecret(name + ": ", value);
      request.Hide(value.substr(value.rfind(' ') + 1));  // Less a scheme.
    }
    if (http.has_token_file()) {
      ASSIGN_OR_RETURN(const std::string token, ReadSecret(http.token_file()));
      request.AddSecret(kBearer, token);
    }
    if (http.has_password_file()) {
      ASSIGN_OR_RETURN(const std::string password, ReadSecret(http.password_file()));
      request.AddSecret("Authorization: Basic ",
                        absl::Base64Escape(absl::StrCat(http.username(), ":", password)));
      request.Hide(password);
    }
    return request;
  }

  absl::Status Post(absl::string_view body, const std::stop_token& stop) override {
    const std::stop_callback wake(stop, [&] { curl_multi_wakeup(multi_.get()); });
    while (BootClock() < not_before_ && !stop.stop_requested()) Wait();
    absl::StatusOr<Request> request = Prepare();
    if (request.ok() && !options_.http.token_command().empty()) {
      const absl::StatusOr<std::string> token = token_.Get(stop);
      if (!token.ok()) return absl::UnavailableError(token.status().message());
      request->AddSecret(kBearer, *token);
    }
    if (!request.ok()) return absl::UnavailableError(request.status().message());

    std::string answer;
    RETURN_IF_ERROR(Exchange(*request, body, stop, &answer));
    long code = 0;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code);
    curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &retry_after);
    if (code / 100 == 2) return absl::OkStatus();
    not_before_ = BootClock() + std::min(absl::Seconds(retry_after), kLongestRetryAfter);
    if (code == 401 || code == 403) token_.Forget();
    answer = code / 100 == 3 ? "a redirect, which is not followed"
                             : Excerpt(absl::StrReplaceAll(answer, request->hidden), 400);
    answer = absl::StrCat("HTTP ", code, answer.empty() ? "" : ": ", answer);
    // Prometheus 2.42 gives this status to a sample from before its out_of_order_time_window.
    const bool too_old = code == 500 && absl::StrContains(answer, "too old sample");
    if (code == 400 || code == 409 || code == 422 || too_old) {
      return absl::InvalidArgumentError(answer);
    }
    return code == 413 ? absl::ResourceExhaustedError(answer) : absl::UnavailableError(answer);
  }

 private:
  static constexpr char kBearer[] = "Authorization: Bearer ";

  void Wait() { curl_multi_poll(multi_.get(), nullptr, 0, kPollMs, nullptr); }

  void SetConnection(const Request& request) {
    const v1::HttpConfig& http = options_.http;
    CURL* easy = easy_.get();
    curl_easy_reset(easy);
    curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "vitals-collector/" VITALS_VERSION);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(http.timeout_ms()));
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // Stopping must not wait for a name server.
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
    if (request.loopback) curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (http.has_ca_file()) {
      curl_easy_setopt(easy, CURLOPT_CAINFO, http.ca_file().c_str());
      curl_easy_setopt(easy, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    if (http.has_certificate_file()) {
      curl_easy_setopt(easy, CURLOPT_SSLCERT, http.certificate_file().c_str());
    }
    if (http.has_key_file()) curl_easy_setopt(easy, CURLOPT_SSLKEY, http.key_file().c_str());
  }

  absl::Status Exchange(const Request& request, absl::string_view body, const std::stop_token& stop,
                        std::string* answer) {
    const CurlOwned<curl_slist, curl_slist_free_all> headers(curl_slist_append(nullptr, "Expect:"));
    for (const std::string& line : request.headers) curl_slist_append(headers.get(), line.c_str());
    SetConnection(request);
    CURL* easy = easy_.get();
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body.data());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, KeepAnswer);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, answer);

    error_[0] = '\0';
    curl_multi_add_handle(multi_.get(), easy);
    int running = 0;
    while (!stop.stop_requested() && curl_multi_perform(multi_.get(), &running) == CURLM_OK &&
           running > 0) {
      Wait();
    }
    const CURLMsg* done = curl_multi_info_read(multi_.get(), &running);
    const CURLcode result = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi_.get(), easy);
    if (result == CURLE_OK) return absl::OkStatus();
    return absl::UnavailableError(
        absl::StrReplaceAll(error_[0] ? error_ : curl_easy_strerror(result), request.hidden));
  }

  const Options options_;
  TokenCommand token_;
  absl::Duration not_before_;  // On the boot clock.
  char error_[CURL_ERROR_SIZE] = {};
  const CurlOwned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
  const CurlOwned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Receiver>> Receiver::Open(Options options) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) return absl::InternalError(curl_easy_strerror(started));
  RETURN_IF_ERROR(CheckHttpConfig(options));
  auto receiver = std::make_unique<CurlReceiver>(std::move(options));
  // A file that is missing or empty may yet be written, and must not keep the collector from
  // starting.
  const absl::Status prepared = receiver->Prepare().status();
  if (absl::IsNotFound(prepared)) Log("an exporter's secret is missing: ", prepared.message());
  if (!absl::IsNotFound(prepared)) RETURN_IF_ERROR(prepared);
  return receiver;
}

std::string UrlEscape(const std::string& text) {
  const CurlOwned<char, curl_free> escaped(curl_easy_escape(nullptr, text.data(), text.size()));
  return escaped.get();
}

}  // namespace vitals::telemetry
