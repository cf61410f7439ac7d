#include "collector/view/stats.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <vector>

#include "checks/report/json.h"
#include "collector/view/csv.h"
#include "common/table.h"
#include "common/text.h"

namespace vitals {
namespace {

bool StatsRowLess(const v1::StatsRow* a, const v1::StatsRow* b) {
  if (a->resource() != b->resource()) return a->resource() < b->resource();
  if (a->phase() != b->phase()) return NaturalLess(a->phase(), b->phase());
  return NaturalLess(a->node(), b->node());
}

std::vector<std::string> StatsCells(const v1::StatsRow& row, bool by_phase,
                                    const std::string& format) {
  std::vector<std::string> cells = {row.resource(), row.phase(), row.node()};
  if (!by_phase) cells.erase(cells.begin() + 1);
  for (std::string& cell : cells) {
    if (format == "json") cell = JsonString(cell);
    if (format == "csv") cell = CsvCells({cell});
  }
  for (const double figure : {row.mean(), row.min(), row.max(), row.p50(), row.p95(), row.p99()}) {
    cells.push_back(format == "text" ? absl::StrFormat("%.1f", figure) : FormatNumber(figure));
  }
  return cells;
}

}  // namespace

std::string FormatStats(const v1::StatsAnswer& answer, bool by_phase, const std::string& format,
                        bool colour) {
  std::vector<std::string> columns = {"Resource",         "Training_phase",  "nodeID",
                                      "utilization_mean", "utilization_min", "utilization_max",
                                      "utilization_p50",  "utilization_p95", "utilization_p99"};
  if (!by_phase) columns.erase(columns.begin() + 1);
  std::vector<const v1::StatsRow*> rows(answer.rows().pointer_begin(), answer.rows().pointer_end());
  std::ranges::sort(rows, StatsRowLess);
  Table table;
  table.AddHeader(columns);
  std::string text = format == "csv" ? absl::StrJoin(columns, ",") + "\n" : "";
  for (const v1::StatsRow* row : rows) {
    const std::vector<std::string> cells = StatsCells(*row, by_phase, format);
    if (format == "text") table.AddRow({cells.begin(), cells.end()});
    if (format == "csv") absl::StrAppend(&text, absl::StrJoin(cells, ","), "\n");
    if (format != "json") continue;
    for (size_t i = 0; i < cells.size(); ++i) {
      absl::StrAppend(&text, i == 0 ? "{\"" : ",\"", columns[i], "\":", cells[i]);
    }
    text += "}\n";
  }
  return format == "text" ? table.Render(colour) : text;
}

}  // namespace vitals
