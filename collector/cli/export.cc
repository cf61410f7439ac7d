// vitals export.
#include <utility>

#include "checks/report/json.h"
#include "checks/report/standing.h"
#include "collector/cli/definitions.h"
#include "collector/cli/output.h"
#include "collector/view/csv.h"
#include "collector/view/kusto_row.h"

namespace vitals {
namespace {

std::string ExportedText(const v1::Report& report, const std::string& format) {
  if (format == "csv") return ReportCsv(report);
  if (format == "kusto") return RunsChecks(report.origin()) ? KustoRow(report) : "";
  return ToJson(report) + "\n";
}

absl::Status ExportCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(const Selection selection, Selection::Of(options));
  v1::ExportQuery query;
  query.set_nodes(selection.list);
  if (options.since) {
    ASSIGN_OR_RETURN(const int64_t since, TimeFlag("--since", *options.since));
    query.set_since_unix_us(since);
  }
  if (options.until) {
    ASSIGN_OR_RETURN(const int64_t until, TimeFlag("--until", *options.until));
    query.set_until_unix_us(until);
    if (options.since && until < query.since_unix_us()) {
      return absl::InvalidArgumentError("--until is before --since");
    }
  }
  std::string text = options.format == "csv" ? kReportCsvHeader : "";
  return collector.Read(&Stub::Export, query, absl::InfiniteDuration(),
                        [&](const v1::ReportPage& page) {
                          for (const v1::Report& report : page.reports()) {
                            text += ExportedText(report, options.format);
                          }
                          return Show(std::exchange(text, ""));
                        });
}

}  // namespace

void DefineExport(CLI::App& app, CliFlags* flags) {
  CLI::App* reports =
      AddCliCommand(app,
                    {"export",
                     "Print every stored report, as JSON lines",
                     "vitals export --since 7d --nodes 'gpu[001-064]' > reports.jsonl\n"
                     "vitals export --since 1d --format kusto > rows.json",
                     {"text", "json", "csv", "kusto"},
                     Plain<ExportCommand>},
                    flags);
  reports->add_option("--since", flags->options.since, "An age such as 2h, or an RFC 3339 time")
      ->type_name("TIME");
  reports->add_option("--until", flags->options.until, "Likewise; not included")->type_name("TIME");
  AddHostList(reports, "--nodes", "Only these, such as gpu[001-064,070]", flags);
}

}  // namespace vitals
