// Which of a job's nodes ended it, or hold it back.
#pragma once

#include "collector/analysis/index.h"

namespace vitals {

// NotFound if the job is not known, unless the query gives both its nodes and its end.
absl::StatusOr<v1::BlameAnswer> BlameJob(const AnalysisIndex& index, const v1::BlameQuery& query,
                                         int64_t now_unix_us);

}  // namespace vitals
