// Each node's newest benchmark figures, arranged by what they can be compared with.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checks/deep/peer_codes.h"
#include "checks/device.h"
#include "collector/peers/distribution.h"
#include "vitals/v1/config_peers.pb.h"
#include "vitals/v1/measurement.pb.h"

namespace vitals {

inline constexpr size_t kBaselineRuns = 5;

struct Cohort;
struct PeerNode;
struct Slot;

// One thing that is measured on one node, such as copies from gpu0 to gpu1.
struct Series {
  Slot* slot = nullptr;
  PeerNode* node = nullptr;
  double value = 0;  // The newest.
  int64_t time_unix_us = 0;
  uint32_t index = 0;  // In the slot.
  float previous = 0;  // 0 until the second run.
  std::array<float, kBaselineRuns> first = {};
  float baseline = 0;  // The median of `first`, or 0 until that is full.
  float noise = 0;     // From run to run, as a share of the value.
  float peer_median = 0;
  uint8_t first_count = 0;
  bool imported = false;
  // The newest run had no job beside it, and was on the platform that the node has now.
  bool may_condemn = false;
  bool previous_may_condemn = false;
  bool outlier = false;
  bool far = false;          // An outlier, far out and confirmed.
  bool unconfirmed = false;  // Another run like the newest could make it that.
  bool drifted = false;
};

// What moves a figure and is not in the hardware's name: the GPU driver, the CPU model, the kernel
// and the BIOS. Each is empty until a report gives it.
using Platform = std::array<std::string, 4>;

// What a node has said live, or what has been imported for it. Neither overwrites the other.
struct FigureSource {
  std::string hardware;
  Platform platform;
  absl::node_hash_map<size_t, Series> series;  // By SeriesId.
  std::map<std::string, Device> devices;       // By name.
};

struct PeerNode {
  std::string name;
  FigureSource live;
  FigureSource imported;
};

// Each is absent if too few nodes give a figure.
struct PeerGroups {
  std::optional<Distribution> live;
  std::optional<Distribution> all;
};

// The same place in every node of a cohort. Near and far pairs of GPUs are in different slots.
struct Slot {
  Cohort* cohort = nullptr;
  size_t series_id = 0;
  v1::Measurement shape;  // With no value.
  std::vector<Series*> members;
  PeerGroups peers;
};

// Figures of one category, name, method and size from one kind of device in like nodes.
struct Cohort {
  enum class Better : uint8_t { kHigher, kLower, kUnknown };

  std::string key;
  std::string hardware;
  const v1::PeersConfig* config = nullptr;
  Better better = Better::kHigher;
  std::map<std::pair<std::string, std::string>, Slot> slots;  // By device and peer.
  PeerGroups pooled;  // For the slots that too few nodes have.
  float spread = 0;   // The median over the slots, which is steadier than any one slot's.
  size_t size = 0;
  size_t changes = 0;  // Since the statistics were worked out.
};

// The other end of a copy. Empty if that makes no difference: an adapter is tried with any GPU.
const std::string& OtherEnd(const v1::Measurement& measurement);

// The same for two measurements of one thing by one method. Valid within this process.
size_t SeriesId(const v1::Measurement& measurement);

// Whether the figure is of the hardware, size and rate that the slot is for.
bool Fits(const Slot& slot, const std::string& hardware, const v1::Measurement& measurement);

class Cohorts {
 public:
  explicit Cohorts(const v1::PeersConfig& config) : config_(config) {}

  // Makes the slot if there is none. It must then be given a member.
  Slot& SlotFor(const std::string& hardware, const v1::Measurement& measurement);
  // The series must stay at its address until it is removed.
  void Add(Slot* slot, Series* series);
  void NoteRun(const Series& series) { Touch(series.slot->cohort, 1); }
  void Remove(Series* series);

  // Works out afresh the statistics of small cohorts that have changed at all, and of large ones
  // of which an eighth has, so the cost per figure is constant. Returns those cohorts.
  std::vector<Cohort*> Refresh();
  // For when their statistics have been restored.
  void ForgoRefresh() { stale_.clear(); }

  const absl::node_hash_map<std::string, Cohort>& all() const { return cohorts_; }

 private:
  void Touch(Cohort* cohort, size_t changes);

  const v1::PeersConfig& config_;
  absl::node_hash_map<std::string, Cohort> cohorts_;
  absl::flat_hash_set<Cohort*> stale_;
};

}  // namespace vitals
