// Which jobs ran where, and when.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "collector/analysis/layout.h"
#include "collector/store/store.h"
#include "vitals/v1/analysis_index.pb.h"

namespace vitals {

// A report as the index reads it.
struct Skimmed {
  const LogEntry& entry;
  const Layout& layout;
  const v1::Report& head;
  int64_t time_unix_us;  // Bounded.
};

class JobBook {
 public:
  using Stays = std::vector<std::unique_ptr<v1::Stay>>;

  // Past this the jobs that ended first are dropped. Each unmarked phase counts as a stay too.
  static constexpr size_t kMostStays = 250'000;

  void Restore(v1::Stay stay);

  // Each counts the jobs that have failed against the node's faults.
  void Note(const Skimmed& report, v1::NodeHistory* node);
  // Ends the node's running jobs, as of when it was last heard.
  void CutShort(bool failed, v1::NodeHistory* node);

  // By job. Each job's are in the order in which they were first told of.
  const absl::flat_hash_map<std::string, Stays>& jobs() const { return jobs_; }

 private:
  v1::Stay* Latest(absl::string_view job, absl::string_view node) const;
  v1::Stay* Begin(const std::string& job, const Skimmed& report);
  void SetRunning(bool running, v1::Stay* stay);
  void End(int64_t time_unix_us, v1::Stay* stay, v1::NodeHistory* node);
  void NoteRecord(const v1::Job& job, const Skimmed& report, v1::NodeHistory* node);
  v1::Stay* NoteName(const Skimmed& report);
  void NotePhases(const Skimmed& report, v1::Stay* stay);
  void NotePulses(const Skimmed& report, v1::Stay* named);
  void DropOldest();

  absl::flat_hash_map<std::string, Stays> jobs_;
  size_t stays_ = 0;
  // By job and node. The keys point into the first of the pair's stays.
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, v1::Stay*> latest_;
  absl::flat_hash_map<std::string, std::vector<v1::Stay*>> running_;  // By node, then job.
  std::vector<uint64_t> readings_;
};

}  // namespace vitals
