// Outliers as people read them.
#pragma once

#include <absl/time/time.h>

#include <string>
#include <vector>

#include "vitals/v1/peers.pb.h"

namespace vitals {

bool IsDrift(const v1::Outlier& row);

// "GPU_BW_HTD 41 GB/s, 25% under its peers' 55".
std::string OutlierMessage(const v1::Outlier& row);

// Counts, then a line for each row in the order given, then the next actions.
std::string OutliersText(const std::vector<v1::Outlier>& rows, absl::Time now, bool colour);

inline constexpr char kOutlierCsvHeader[] =
    "node,device,category,name,pair,value,unit,peer_median,baseline,worse_percent,code,verdict,"
    "imported,hardware,time\n";
std::string OutlierCsv(const v1::Outlier& row);

}  // namespace vitals
