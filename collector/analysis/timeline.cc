#include "collector/analysis/timeline.h"

#include <algorithm>

namespace vitals {
namespace {

constexpr size_t kMostTimelineBytes = size_t{128} << 20;
constexpr size_t kBytesOfAText = 64;

}  // namespace

void Timeline::Sort() {
  std::ranges::sort(stretches_);
  stretches_.erase(std::ranges::unique(stretches_).begin(), stretches_.end());
  sorted_ = stretches_.size();
}

void Timeline::LookUp(int64_t time, const std::string& job) {
  size_t i = std::ranges::upper_bound(stretches_, time, {}, &Stretch::start) - stretches_.begin();
  valid_ = {};
  valid_job_ = job;
  names_.clear();
  if (i < stretches_.size()) valid_.until = stretches_[i].start;
  for (; i > 0 && reach_[i - 1] > time; --i) {
    const Stretch& stretch = stretches_[i - 1];
    valid_.since = std::max(valid_.since, stretch.end > time ? stretch.start : stretch.end);
    if (stretch.end <= time) continue;
    valid_.until = std::min(valid_.until, stretch.end);
    if (job.empty() || stretch.job->empty() || job == *stretch.job) names_.push_back(stretch.name);
  }
  if (i > 0) valid_.since = std::max(valid_.since, reach_[i - 1]);
  std::ranges::sort(names_);
  names_.erase(std::ranges::unique(names_).begin(), names_.end());
}

void Timelines::Add(const std::string& node, const std::string& job, const v1::Phase& phase) {
  const int64_t start = phase.start_unix_us();
  const int64_t end = phase.end_unix_us() == 0 ? Period().until : phase.end_unix_us();
  if (start >= end || !period_.Meets(start, end - 1) || phase.name().empty() ||
      (!job_.empty() && !job.empty() && job != job_) ||
      (!names_.empty() && !names_.contains(phase.name()))) {
    return;
  }
  const auto intern = [&](const std::string& text) {
    const auto [place, added] = texts_.insert(text);
    if (added) bytes_ += kBytesOfAText + text.size();
    return &*place;
  };
  Timeline& timeline = nodes_[node];
  bytes_ -= timeline.stretches_.size() * sizeof(Timeline::Stretch);
  timeline.stretches_.emplace_back(start, end, intern(phase.name()), intern(job));
  // An import may repeat its phases on every line.
  if (timeline.stretches_.size() > 2 * timeline.sorted_) timeline.Sort();
  bytes_ += timeline.stretches_.size() * sizeof(Timeline::Stretch);
}

std::vector<LogRange> Timelines::TakeUnmarked(const AnalysisIndex& index) {
  for (const auto& [job, stays] : index.jobs().jobs()) {
    for (const auto& stay : stays) {
      for (const v1::Phase& phase : stay->unmarked_phases()) {
        if (filter_.Passes(stay->node())) Add(stay->node(), job, phase);
      }
    }
  }
  return RangesOf(index.phases(), period_);
}

absl::Status Timelines::ReadMarked(const LogReader& log, std::vector<LogRange> ranges,
                                   StillWanted wanted) {
  for (LogRange& range : ranges) range.nodes = filter_.names();
  v1::Report head;
  RETURN_IF_ERROR(ReadRanges(log, ranges, wanted, [&](const LogEntry& entry, const auto&) {
    head.ParseFromString(entry.packed.head());
    for (const v1::Phase& phase : head.phases()) {
      if (phase.end_unix_us() != 0) Add(entry.node, head.job(), phase);
    }
    if (bytes_ <= kMostTimelineBytes) return absl::OkStatus();
    return absl::OutOfRangeError("there are millions of phases; ask for fewer nodes, or less time");
  }));
  for (auto& [node, timeline] : nodes_) {
    timeline.Sort();
    for (const Timeline::Stretch& stretch : timeline.stretches_) {
      timeline.reach_.push_back(
          timeline.reach_.empty() ? stretch.end : std::max(timeline.reach_.back(), stretch.end));
    }
  }
  return absl::OkStatus();
}

Timeline* Timelines::Of(const std::string& node) {
  const auto found = nodes_.find(node);
  return found == nodes_.end() ? nullptr : &found->second;
}

}  // namespace vitals
