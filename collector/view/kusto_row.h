// A report as a row for Azure Data Explorer. It has the columns of AzNHC's AzNhcRunEvents, and
// more.
#pragma once

#include <string>

#include "vitals/v1/report.pb.h"

namespace vitals {

inline constexpr size_t kMaxKustoRowBytes = 3000000;

// One line of JSON, with its newline. deploy/kusto has the table and the mapping.
std::string KustoRow(const v1::Report& report);

}  // namespace vitals
