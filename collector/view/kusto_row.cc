#include "collector/view/kusto_row.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/time/time.h>

#include <algorithm>

#include "checks/import/aznhc_format.h"
#include "checks/report/json.h"
#include "checks/report/report_text.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

// Five columns can be large. JSON spells a byte of text with at most six.
constexpr size_t kMaxKustoValueBytes = kMaxKustoRowBytes / 6;
constexpr size_t kMaxKustoTextBytes = kMaxKustoValueBytes / 6;
// The end of the year 9999, and of the service's datetime.
constexpr int64_t kLastKustoUnixUs = int64_t{253402300799} * 1000000;

std::string KustoText(absl::string_view text) {
  if (text.size() <= kMaxKustoTextBytes) return JsonString(text);
  return JsonString(absl::StrCat(text.substr(0, kMaxKustoTextBytes), "..."));
}

std::string KustoDynamic(std::string json) {
  return json.size() <= kMaxKustoValueBytes ? std::move(json) : "null";
}

template <typename Messages>
std::string KustoArray(const Messages& messages) {
  std::string json = "[";
  for (const auto& message : messages) {
    absl::StrAppend(&json, json.size() > 1 ? "," : "", ToJson(message));
  }
  return KustoDynamic(json + "]");
}

// Worded as AzNHC's are, for queries that look for "ERROR".
std::string KustoErrors(const v1::Report& report) {
  std::string errors;
  for (const v1::Finding& finding : report.findings()) {
    if (finding.verdict() < v1::UNKNOWN) continue;
    const std::string line = absl::StrCat(finding.code(), finding.device().empty() ? "" : " on ",
                                          finding.device(), ": ", finding.message());
    absl::StrAppend(&errors, "ERROR:  ", Printable(line), "\n");
  }
  return errors;
}

}  // namespace

std::string KustoRow(const v1::Report& report) {
  const absl::Time time =
      absl::FromUnixMicros(std::clamp<int64_t>(report.time_unix_us(), 0, kLastKustoUnixUs));
  const bool pass = report.verdict() == v1::HEALTHY || report.verdict() == v1::DEGRADED;
  const std::pair<const char*, std::string> columns[] = {
      {"vmSize", JsonString(Excerpt(report.hardware()))},
      {"vmId", JsonString("")},
      {"vmHostname", JsonString(report.node())},
      {"physHostname", JsonString("not Mapped")},
      {"workflowType", JsonString("main")},
      {"time", JsonString(absl::FormatTime("%Y-%m-%d_%H-%M-%S", time, absl::UTCTimeZone()))},
      {"pass", pass ? "true" : "false"},
      {"errors", KustoText(KustoErrors(report))},
      {"logOutput", KustoText(ReportText(report, /*colour=*/false))},
      {"jsonResult", KustoDynamic(AznhcJson(report))},
      {"uuid", JsonString(report.id())},
      {"timestamp", JsonString(FormatUtc(time))},
      {"verdict", JsonString(VerdictName(report.verdict()))},
      {"origin", JsonString(absl::AsciiStrToLower(v1::Report::Origin_Name(report.origin())))},
      {"job", JsonString(Excerpt(report.job()))},
      {"findings", KustoArray(report.findings())},
      {"measurements", KustoArray(report.measurements())}};
  std::string row;
  for (const auto& [name, json] : columns) {
    absl::StrAppend(&row, row.empty() ? "{\"" : ",\"", name, "\":", json);
  }
  return row + "}\n";
}

}  // namespace vitals
