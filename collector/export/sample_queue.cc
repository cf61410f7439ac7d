#include "collector/export/sample_queue.h"

#include <absl/hash/hash.h>

#include <algorithm>

#include "common/status.h"

namespace vitals::telemetry {
namespace {

using Points = absl::Span<Point>;

// Prometheus takes about an hour behind its newest sample.
constexpr absl::Duration kSafeAge = absl::Minutes(50);
// A smaller step back of the collector's clock leaves no sample further ahead than Prometheus
// takes.
constexpr absl::Duration kSafeLead = absl::Minutes(5);
// When this many nodes in a row are refused for one short time, it is the time that is refused.
constexpr int kRefusalsThatSettle = 8;

// Gives the size of the first part. There must be more than one key, and `points` in its order.
template <typename Key>
size_t SplitPlace(Points points, Key key) {
  const auto middle = std::ranges::equal_range(points, std::invoke(key, points[points.size() / 2]),
                                               std::ranges::less(), key);
  return (middle.begin() == points.begin() ? middle.end() : middle.begin()) - points.begin();
}

}  // namespace

// One Flush. In each span that it is given, each series is in order of time.
class SampleQueue::Delivery {
 public:
  Delivery(SampleQueue& queue, absl::Time now, const std::stop_token& stop, Tally& tally)
      : queue_(queue), now_ms_(absl::ToUnixMillis(now)), stop_(stop), tally_(tally) {}

  // `reason` is what a refusal is put down to.
  absl::Status Send(Points points, const char* reason) {
    reason_ = reason;
    while (!points.empty()) {
      const Points request = points.subspan(0, queue_.points_per_request_);
      points.remove_prefix(request.size());
      ASSIGN_OR_RETURN(const bool taken, Offer(request));
      if (!taken) RETURN_IF_ERROR(expected() ? NarrowTimes(request) : NarrowNodes(request));
    }
    return absl::OkStatus();
  }

 private:
  using Narrow = absl::Status (Delivery::*)(Points);

  // Whether it is a sample's time that a receiver is likely to refuse.
  bool expected() const { return reason_ != kRejected; }

  // False if the receiver refuses some of them.
  absl::StatusOr<bool> Offer(Points points) {
    absl::Status status = queue_.receiver_->Post(queue_.encoder_.Encode(points), stop_);
    if (absl::IsResourceExhausted(status)) {
      queue_.points_per_request_ = std::max<size_t>(points.size() / 2, 1);
    }
    if (status.ok()) {
      tally_.sent += Settle(points);
      refusals_ = 0;
      return true;
    }
    if (!absl::IsInvalidArgument(status)) return status;
    // A receiver that refuses even an empty request is set up wrongly, and that can be mended.
    if (tally_.why_dropped.empty()) {
      RETURN_IF_ERROR(queue_.receiver_->Post(queue_.encoder_.Encode({}), stop_));
    }
    tally_.why_dropped = std::string(status.message());
    return false;
  }

  static int64_t Settle(Points points) {
    return std::ranges::count_if(points, [](Point& p) { return !std::exchange(p.settled, true); });
  }

  absl::Status Drop(Points points) {
    if (const int64_t count = Settle(points)) tally_.dropped[reason_] += count;
    return absl::OkStatus();
  }

  absl::Status OfferParts(Points points, size_t place, Narrow narrow) {
    for (const Points part : {points.first(place), points.subspan(place)}) {
      if (narrow == &Delivery::NarrowNodes && expected() && refusals_ >= kRefusalsThatSettle) {
        RETURN_IF_ERROR(Drop(part));
        continue;
      }
      ASSIGN_OR_RETURN(const bool taken, Offer(part));
      if (!taken) RETURN_IF_ERROR((this->*narrow)(part));
    }
    return absl::OkStatus();
  }

  // These two are given points that were refused together. An expected refusal is narrowed to a
  // short time and then to nodes, and any other to a node and then to a second.
  absl::Status NarrowTimes(Points points) {
    const int64_t first = points.front().unix_ms;
    const int64_t last = points.back().unix_ms;
    const int64_t short_ms = expected() ? std::max<int64_t>((now_ms_ - last) / 50, 60000) : 1000;
    if (last - first > short_ms) {
      const auto middle =
          std::ranges::upper_bound(points, first + (last - first) / 2, {}, &Point::unix_ms);
      return OfferParts(points, middle - points.begin(), &Delivery::NarrowTimes);
    }
    refusals_ = 0;
    return expected() ? NarrowNodes(points) : Drop(points);
  }

  absl::Status NarrowNodes(Points points) {
    std::ranges::stable_sort(points, {}, &Point::node);
    if (points.front().node != points.back().node) {
      return OfferParts(points, SplitPlace(points, &Point::node), &Delivery::NarrowNodes);
    }
    ++refusals_;
    return expected() ? Drop(points) : NarrowTimes(points);
  }

  SampleQueue& queue_;
  const int64_t now_ms_;
  const std::stop_token& stop_;
  Tally& tally_;
  const char* reason_ = kRejected;
  int refusals_ = 0;
};

uint64_t KeyOf(const Sample& sample) { return absl::HashOf(sample.node, sample.series->id); }

void SampleQueue::Add(Sample sample, int64_t unix_ms) {
  if (sample.node != last_node_) last_node_ = *nodes_.emplace(sample.node).first;
  sample.node = last_node_;
  int64_t& newest = newest_ms_.try_emplace(KeyOf(sample), -1).first->second;
  (unix_ms > newest ? in_order_ : late_).push_back({sample, unix_ms});
  newest = std::max(newest, unix_ms);
  latest_ms_ = std::max(latest_ms_, newest);
}

int64_t SampleQueue::NewestMs(const Sample& sample) const {
  const auto found = newest_ms_.find(KeyOf(sample));
  return found == newest_ms_.end() ? -1 : found->second;
}

absl::Status SampleQueue::Flush(absl::Time now, const std::stop_token& stop, Tally* tally) {
  for (std::vector<Point>* points : {&in_order_, &late_}) {
    std::erase_if(*points, [](const Point& point) { return point.settled; });
    std::ranges::stable_sort(*points, {}, &Point::unix_ms);
  }
  const int64_t safe_ms = absl::ToUnixMillis(now - kSafeAge);
  const size_t old =
      std::ranges::lower_bound(in_order_, safe_ms, {}, &Point::unix_ms) - in_order_.begin();
  Delivery delivery(*this, now, stop, *tally);
  RETURN_IF_ERROR(delivery.Send(Points(in_order_).first(old), kTooOld));
  RETURN_IF_ERROR(delivery.Send(Points(in_order_).subspan(old), kRejected));
  RETURN_IF_ERROR(delivery.Send(Points(late_), kOutOfOrder));

  in_order_ = std::vector<Point>();
  late_ = std::vector<Point>();
  owners_.clear();
  nodes_.clear();
  last_node_ = {};
  // A time from a clock that has since been set back would put every later sample out of order.
  const int64_t ahead_ms = absl::ToUnixMillis(now + kSafeLead);
  if (std::exchange(latest_ms_, 0) > ahead_ms || absl::AbsDuration(now - pruned_at_) > kSafeAge) {
    absl::erase_if(newest_ms_, [&](const auto& newest) {
      return newest.second < safe_ms || newest.second > ahead_ms;
    });
    pruned_at_ = now;
  }
  return absl::OkStatus();
}

}  // namespace vitals::telemetry
