#include "collector/analysis/extents.h"

#include <algorithm>

namespace vitals {
namespace {

constexpr int64_t kExtentPositions = 4096;
constexpr int kMostExtents = 32768;

void Widen(const v1::Extent& later, v1::Extent* extent) {
  extent->set_through(later.through());
  extent->set_earliest_unix_us(std::min(extent->earliest_unix_us(), later.earliest_unix_us()));
  extent->set_latest_unix_us(std::max(extent->latest_unix_us(), later.latest_unix_us()));
}

void JoinOlderPairs(Extents* extents) {
  const int pairs = extents->size() / 4;
  for (int i = 0; i < pairs; ++i) {
    v1::Extent joined = extents->Get(2 * i);
    Widen(extents->Get(2 * i + 1), &joined);
    *extents->Mutable(i) = joined;
  }
  extents->DeleteSubrange(pairs, pairs);
}

}  // namespace

void NoteExtent(int64_t position, int64_t earliest_unix_us, int64_t latest_unix_us,
                Extents* extents) {
  v1::Extent one;
  one.set_after(position - 1);
  one.set_through(position);
  one.set_earliest_unix_us(earliest_unix_us);
  one.set_latest_unix_us(latest_unix_us);
  if (!extents->empty() && position - extents->rbegin()->after() <= kExtentPositions) {
    return Widen(one, &*extents->rbegin());
  }
  if (extents->size() >= kMostExtents) JoinOlderPairs(extents);
  *extents->Add() = one;
}

std::vector<LogRange> RangesOf(const Extents& extents, Period period) {
  std::vector<LogRange> ranges;
  for (const v1::Extent& extent : extents) {
    if (!period.Meets(extent.earliest_unix_us(), extent.latest_unix_us())) continue;
    if (ranges.empty() || ranges.back().through != extent.after()) {
      ranges.push_back({.after = extent.after()});
    }
    ranges.back().through = extent.through();
  }
  return ranges;
}

bool ThinRanges(int64_t most, int64_t slice, std::vector<LogRange>* ranges) {
  int64_t total = 0;
  for (const LogRange& range : *ranges) total += range.through - range.after;
  if (total <= most) return false;
  // Counted along the ranges laid end to end, and so that the last slice ends with them.
  const int64_t stride = total / std::max<int64_t>(most / slice, 1);
  int64_t passed = stride - total % stride;
  std::vector<LogRange> slices;
  for (LogRange rest : *ranges) {
    while (rest.after < rest.through) {
      const int64_t to_next = stride - passed % stride;
      const bool kept = to_next <= slice;
      const int64_t length = std::min(rest.through - rest.after, kept ? to_next : to_next - slice);
      if (kept) slices.push_back({.after = rest.after, .through = rest.after + length});
      rest.after += length;
      passed += length;
    }
  }
  *ranges = std::move(slices);
  return true;
}

}  // namespace vitals
