// Finding the node that holds a running job back.
#pragma once

#include <absl/types/span.h>

#include <set>
#include <string>
#include <vector>

#include "collector/analysis/layout.h"
#include "vitals/v1/analysis_index.pb.h"

namespace vitals {

// `readings` are a report's, as Layout::readings picks them.
void NotePulse(const Layout& layout, absl::Span<const uint64_t> readings, int64_t time_unix_us,
               v1::Stay* stay);

struct Straggler {
  const v1::Stay* stay;
  v1::Clue clue;
};

// Compares the stays of one job on like nodes. Adds to `compared` the readings that it could use.
std::vector<Straggler> FindStragglers(absl::Span<const v1::Stay* const> stays,
                                      std::set<std::string>* compared);

}  // namespace vitals
