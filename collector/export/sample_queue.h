// Gets samples into a receiver that refuses a whole request for one sample that it dislikes.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_set.h>
#include <absl/time/time.h>

#include <memory>
#include <string>
#include <vector>

#include "collector/export/receiver.h"
#include "collector/export/sink.h"
#include "collector/export/write_request.h"

namespace vitals::telemetry {

// Receivers differ in what they take, so everything is offered. But samples that are old, or behind
// their series' newest, travel apart from the rest, and a refused request is split until the
// refusal is pinned down. For one thread.
class SampleQueue {
 public:
  SampleQueue(std::unique_ptr<Receiver> receiver, std::map<std::string, std::string> labels)
      : receiver_(std::move(receiver)), encoder_(std::move(labels)) {}

  // The series must last until a Flush succeeds, as it does if its owner is given to Keep.
  void Add(Sample sample, int64_t unix_ms);
  void Keep(std::shared_ptr<const void> owner) { owners_.push_back(std::move(owner)); }

  // The time of the series' newest sample, if that is recent. Otherwise it may be -1.
  int64_t NewestMs(const Sample& sample) const;
  size_t size() const { return in_order_.size() + late_.size(); }

  // What a failure leaves unsent is sent by the next.
  absl::Status Flush(absl::Time now, const std::stop_token& stop, Tally* tally);

 private:
  class Delivery;

  const std::unique_ptr<Receiver> receiver_;
  WriteRequestEncoder encoder_;
  size_t points_per_request_ = 5000;  // Halved whenever the receiver finds a request too large.
  std::vector<Point> in_order_;
  std::vector<Point> late_;
  absl::node_hash_set<std::string> nodes_;
  absl::string_view last_node_;  // In nodes_.
  std::vector<std::shared_ptr<const void>> owners_;
  absl::flat_hash_map<uint64_t, int64_t> newest_ms_;
  int64_t latest_ms_ = 0;  // The greatest of those that were used since the last Flush.
  absl::Time pruned_at_;
};

// Equal for one series of one node.
uint64_t KeyOf(const Sample& sample);

}  // namespace vitals::telemetry
