// Which parts of the log speak of which times. The store knows only each report's own time, and a
// sample or a phase may have another.
#pragma once

#include <vector>

#include "collector/analysis/times.h"
#include "collector/store/store.h"
#include "vitals/v1/analysis_index.pb.h"

namespace vitals {

using Extents = google::protobuf::RepeatedPtrField<v1::Extent>;

// Positions must rise. The list stays short, since its older parts grow coarser.
void NoteExtent(int64_t position, int64_t earliest_unix_us, int64_t latest_unix_us,
                Extents* extents);

// In order. They may hold more than was asked for, and never less.
std::vector<LogRange> RangesOf(const Extents& extents, Period period);

// If `ranges` span more than `most` positions, keeps evenly spaced slices that do not, and says so.
bool ThinRanges(int64_t most, int64_t slice, std::vector<LogRange>* ranges);

}  // namespace vitals
