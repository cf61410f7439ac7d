// Whether one figure is unlike its peers or its own past.
#pragma once

#include "collector/peers/cohorts.h"

namespace vitals {

// Positive, and such that a float holds it.
inline bool IsUsableValue(double value) { return value > 1e-30 && value < 1e30; }

// How much worse `value` is than `reference`, as a share of the greater. Negative if it is better.
double WorseBy(const Series& series, double value, double reference);

// Adds a run to a series that has its slot, and judges drift.
void RecordRun(double value, Series* series);

// Forgets its earlier runs, and keeps its standing among its peers.
void StartAfresh(Series* series);

// Sets `baseline` once there have been enough runs.
void FixBaseline(Series* series);

struct PeerGroup {
  const Distribution* distribution = nullptr;  // Null if there are too few peers.
  bool pooled = false;
  bool imported = false;
};
PeerGroup PeersOf(const Series& series);

// Judges the newest run against the peers as they now are. Returns whether the outcome changed.
bool CompareWithPeers(Series* series);

// How much worse the newest run is than its peers or its baseline, whichever is more.
double ShortfallOf(const Series& series);

// The double with the same shortest decimal form, so that 55.3 is not shown as 55.29999923706055.
double Widened(float value);

}  // namespace vitals
