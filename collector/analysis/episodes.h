// How the findings stated of one node become its episodes.
#pragma once

#include "vitals/v1/analysis_index.pb.h"

namespace vitals {

struct SeenFinding {
  const v1::Finding& finding;
  int64_t time_unix_us;
  int64_t arrival_unix_us;
  bool is_news;  // The fleet's event says that it now stands.
};

// Moves on the episode that the sighting belongs to, or else begins one and gives it.
v1::Episode* NoteSighting(const SeenFinding& sighting, v1::NodeHistory* node);

void EndEpisode(const v1::Finding& finding, int64_t time_unix_us, v1::NodeHistory* node);

// Blames the drain on the unhealthy findings that stand.
void NoteDrain(int64_t time_unix_us, v1::NodeHistory* node);

// False if the episode is of a GPU that the job is known not to have had.
bool MayHaveUsed(const v1::Stay& stay, const v1::Episode& episode);

// Counts a failed job against the faults that came near its end, in whichever order they are told.
void NoteFailedJob(const v1::Stay& stay, v1::NodeHistory* node);
void ChargeFailedJobs(const v1::NodeHistory& node, v1::Episode* episode);

// Keeps a node's history within its limits of number and age. What stands goes last.
void TrimEpisodes(int64_t now_unix_us, v1::NodeHistory* node);

}  // namespace vitals
