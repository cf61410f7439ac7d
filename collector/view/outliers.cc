#include "collector/view/outliers.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <cmath>
#include <set>

#include "checks/deep/peer_codes.h"
#include "checks/report/json.h"
#include "checks/report/report_text.h"
#include "collector/view/csv.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

std::string Rough(double value) {
  return value >= 1000 ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.4g", value);
}

std::string Ago(int64_t unix_us, absl::Time now) {
  return FormatAge(std::max(now - absl::FromUnixMicros(unix_us), absl::ZeroDuration())) + " ago";
}

std::string FigureName(const v1::Outlier& row) {
  const bool plain = row.name().empty() || row.name() == "bandwidth";
  return plain ? row.category() : absl::StrCat(row.category(), " ", row.name());
}

std::string ValueText(const v1::Outlier& row) {
  return absl::StrCat(Rough(row.value()), row.unit().empty() ? "" : " ", row.unit());
}

// "25% under its peers' 55".
std::string Comparison(const v1::Outlier& row) {
  const double reference = IsDrift(row) ? row.baseline() : row.peer_median();
  std::string text =
      absl::StrFormat("%.0f%% %s its %s %s", std::abs(100 * (row.value() / reference - 1)),
                      row.value() < reference ? "under" : "over",
                      IsDrift(row) ? "own earlier" : "peers'", Rough(reference));
  if (!row.pair().empty()) absl::StrAppend(&text, ", from ", row.pair());
  if (row.figures() > 1) {
    absl::StrAppend(&text, " (the worst of ", row.figures(), row.pair().empty() ? ")" : " pairs)");
  }
  return text;
}

std::string NextLine(absl::string_view action, bool colour) {
  return absl::StrCat("  ", Paint("next:", Colour::kBold, colour), " ", Printable(action), "\n");
}

}  // namespace

bool IsDrift(const v1::Outlier& row) { return row.code() == PeerCode("peer-drift").name; }

std::string OutlierMessage(const v1::Outlier& row) {
  return absl::StrCat(FigureName(row), " ", ValueText(row), ", ", Comparison(row));
}

std::string OutliersText(const std::vector<v1::Outlier>& rows, absl::Time now, bool colour) {
  if (rows.empty()) {
    return absl::StrCat("No outliers. A figure is compared with its peers once ", kFewestPeerNodes,
                        " like nodes have measured it.\n");
  }
  std::set<std::string> nodes, codes;
  std::set<std::pair<std::string, std::string>> devices;
  Table table;
  table.AddHeader({"node", "device", "verdict", "figure", "value", "measured", "compared"});
  for (const v1::Outlier& row : rows) {
    nodes.insert(row.node());
    devices.emplace(row.node(), row.device());
    codes.insert(row.code());
    table.AddRow(
        {row.node(),
         row.device(),
         {VerdictName(row.verdict()), VerdictColour(row.verdict())},
         FigureName(row),
         ValueText(row),
         {Ago(row.time_unix_us(), now) + (row.imported() ? ", imported" : ""), Colour::kDim},
         Comparison(row)});
  }
  std::string text =
      absl::StrCat(Paint(Counted(devices.size(), "outlier"), Colour::kBold, colour), " on ",
                   Counted(nodes.size(), "node"), "\n\n", table.Render(colour, 2), "\n");
  for (const Code& code : kPeerCodes) {
    if (codes.contains(code.name)) text += NextLine(code.action, colour);
  }
  return text;
}

std::string OutlierCsv(const v1::Outlier& row) {
  const auto number = [](bool known, double value) { return known ? FormatNumber(value) : ""; };
  return CsvCells({row.node(), row.device(), row.category(), row.name(), row.pair(),
                   FormatNumber(row.value()), row.unit(),
                   number(row.has_peer_median(), row.peer_median()),
                   number(row.has_baseline(), row.baseline()), FormatNumber(row.worse_percent()),
                   row.code(), VerdictName(row.verdict()), row.imported() ? "true" : "false",
                   row.hardware(), CsvTime(row.time_unix_us())}) +
         "\n";
}

}  // namespace vitals
