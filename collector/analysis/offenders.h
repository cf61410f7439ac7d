// What the histories say of the nodes and GPUs that keep failing.
#pragma once

#include "collector/analysis/index.h"
#include "collector/query/queries.h"

namespace vitals {

v1::OffendersAnswer RankOffenders(const AnalysisIndex& index, const v1::OffendersQuery& query,
                                  const NodeFilter& filter);

// NotFound if the name is neither a node's nor that of a GPU with a history.
absl::StatusOr<v1::EvidenceAnswer> GatherEvidence(const AnalysisIndex& index,
                                                  const v1::EvidenceQuery& query);

}  // namespace vitals
