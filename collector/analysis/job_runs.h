// A job as a whole, from its stays on each node.
#pragma once

#include <vector>

#include "collector/analysis/index.h"

namespace vitals {

using JobRun = std::vector<const v1::Stay*>;

// Oldest first. A job that was requeued has several. None if the job is not known.
std::vector<JobRun> RunsOfJob(const AnalysisIndex& index, const std::string& job);

// Whether its epilog ran.
bool HasToldEnd(const v1::Stay& stay);

// Sets the answer's state and, unless the job is running, its end.
void DescribeRun(const AnalysisIndex& index, const JobRun& run, v1::BlameAnswer* answer);

}  // namespace vitals
