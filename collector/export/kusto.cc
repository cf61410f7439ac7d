// Azure Data Explorer, by streaming ingest.
#include <absl/strings/strip.h>

#include "checks/report/standing.h"
#include "collector/export/gzip.h"
#include "collector/export/receiver.h"
#include "collector/export/sinks.h"
#include "collector/view/kusto_row.h"
#include "common/status.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kKustoBatchBytes = 1000000;
static_assert(kKustoBatchBytes + kMaxKustoRowBytes <= 4000000, "the service's limit");

// Its rows are always well formed, so any refusal is of the table, the mapping or the rights. Those
// can be mended, and so it drops nothing.
class Kusto : public Sink {
 public:
  Kusto(std::unique_ptr<Receiver> receiver, bool routine)
      : receiver_(std::move(receiver)), routine_(routine) {}

  absl::Status AddReport(const LogEntry& entry, const Decoder& decoder) override {
    if (!RunsChecks(decoder.outline.frame.origin())) return absl::OkStatus();
    if (!routine_ && entry.retention == v1::Report::ROUTINE) return absl::OkStatus();
    ASSIGN_OR_RETURN(const v1::Report report, UnpackEntry(entry, decoder));
    body_ += KustoRow(report);
    ++rows_;
    return absl::OkStatus();
  }

  bool full() const override { return body_.size() >= kKustoBatchBytes; }

  absl::Status Flush(const std::stop_token& stop, Tally* tally) override {
    if (rows_ == 0) return absl::OkStatus();
    RETURN_IF_ERROR(receiver_->Post(Gzipped(body_), stop));
    tally->sent += std::exchange(rows_, 0);
    body_.clear();
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<Receiver> receiver_;
  const bool routine_;
  std::string body_;
  int64_t rows_ = 0;
};

}  // namespace

MadeSink MakeKusto(const v1::KustoConfig& config) {
  if (config.database().empty() || config.table().empty() || config.mapping().empty()) {
    return absl::InvalidArgumentError("database must be set, and table and mapping not empty");
  }
  if (!config.http().has_token_file() && config.http().token_command().empty()) {
    return absl::InvalidArgumentError("give http.token_file or http.token_command");
  }
  const std::string url =
      absl::StrCat(absl::StripSuffix(config.url(), "/"), "/v1/rest/ingest/",
                   UrlEscape(config.database()), "/", UrlEscape(config.table()),
                   "?streamFormat=MultiJSON&mappingName=", UrlEscape(config.mapping()));
  ASSIGN_OR_RETURN(auto receiver,
                   Receiver::Open({.url = url,
                                   .http = config.http(),
                                   .headers = {"Content-Type: application/json; charset=utf-8",
                                               "Content-Encoding: gzip", "Accept: application/json",
                                               "x-ms-app: vitals-collector"}}));
  return std::make_unique<Kusto>(std::move(receiver), config.routine());
}

}  // namespace vitals::telemetry
