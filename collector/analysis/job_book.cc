#include "collector/analysis/job_book.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "collector/analysis/episodes.h"
#include "collector/analysis/pulse.h"
#include "collector/analysis/times.h"

namespace vitals {
namespace {

constexpr size_t kLongestJobId = 256;
constexpr int kMostUnmarkedPhases = 4096;
constexpr size_t kLongestPhaseName = 1024;
constexpr int kMostGpusOfJob = 256;
// A node that has more jobs at once has small ones, which have no other node to compare it with.
constexpr size_t kMostJobsWithPulses = 8;

v1::Phase* OpenPhase(v1::Stay* stay) {
  auto& phases = *stay->mutable_unmarked_phases();
  return phases.empty() || phases.rbegin()->end_unix_us() != 0 ? nullptr : &*phases.rbegin();
}

}  // namespace

void JobBook::Restore(v1::Stay stay) {
  Stays& stays = jobs_[stay.job()];
  v1::Stay& kept = *stays.emplace_back(std::make_unique<v1::Stay>(std::move(stay)));
  latest_[{kept.job(), kept.node()}] = &kept;
  const bool running = kept.running();
  kept.clear_running();
  SetRunning(running, &kept);
  stays_ += 1 + kept.unmarked_phases_size();
}

v1::Stay* JobBook::Latest(absl::string_view job, absl::string_view node) const {
  const auto found = latest_.find({job, node});
  return found == latest_.end() ? nullptr : found->second;
}

v1::Stay* JobBook::Begin(const std::string& job, const Skimmed& report) {
  v1::Stay stay;
  stay.set_job(job);
  stay.set_node(report.entry.node);
  stay.set_first_unix_us(report.time_unix_us);
  stay.set_last_unix_us(report.time_unix_us);
  Restore(std::move(stay));
  return Latest(job, report.entry.node);
}

void JobBook::SetRunning(bool running, v1::Stay* stay) {
  if (stay->running() == running) return;
  stay->set_running(running);
  std::vector<v1::Stay*>& stays = running_[stay->node()];
  if (running) {
    stays.insert(std::ranges::upper_bound(stays, stay->job(), {}, &v1::Stay::job), stay);
  } else {
    std::erase(stays, stay);
  }
}

void JobBook::End(int64_t time_unix_us, v1::Stay* stay, v1::NodeHistory* node) {
  SetRunning(false, stay);
  stay->set_end_unix_us(time_unix_us);
  // It lasted through the last report, which may be a sample.
  if (v1::Phase* phase = OpenPhase(stay)) phase->set_end_unix_us(time_unix_us + 1);
  // Clearing them would keep their memory.
  google::protobuf::RepeatedPtrField<v1::Pulse>().Swap(stay->mutable_pulses());
  google::protobuf::RepeatedPtrField<v1::CounterSum>().Swap(stay->mutable_sums());
  if (stay->failed()) NoteFailedJob(*stay, node);
}

void JobBook::CutShort(bool failed, v1::NodeHistory* node) {
  for (v1::Stay* stay : std::exchange(running_[node->node()], {})) {
    stay->set_missed_epilog(true);
    stay->set_failed(failed && !stay->job().empty());
    End(std::max(node->last_live_unix_us(), stay->last_unix_us()), stay, node);
  }
}

void JobBook::NoteRecord(const v1::Job& job, const Skimmed& report, v1::NodeHistory* node) {
  if (job.id().empty() || job.id().size() > kLongestJobId) return;
  const int64_t start = job.start_unix_us() == 0 ? 0 : BoundedTime(job.start_unix_us());
  v1::Stay* stay = Latest(job.id(), report.entry.node);
  const bool requeued = stay != nullptr && start != 0 && start != stay->start_unix_us() &&
                        (stay->start_unix_us() != 0 || stay->end_unix_us() != 0);
  if (requeued && stay->end_unix_us() == 0) {
    stay->set_missed_epilog(true);
    End(stay->last_unix_us(), stay, node);
  }
  if (stay == nullptr || requeued) stay = Begin(job.id(), report);
  stay->set_position(report.entry.position);
  stay->set_live(stay->live() || report.layout.live());
  if (start != 0) stay->set_start_unix_us(start);
  if (!job.gpu_minors().empty() && job.gpu_minors_size() <= kMostGpusOfJob) {
    *stay->mutable_gpu_minors() = job.gpu_minors();
  }
  if (stay->end_unix_us() != 0) return;
  if (job.end_unix_us() == 0) return SetRunning(stay->live(), stay);
  stay->set_failed(job.failed());
  stay->set_missed_epilog(job.missed_epilog());
  End(BoundedTime(job.end_unix_us()), stay, node);
}

v1::Stay* JobBook::NoteName(const Skimmed& report) {
  const v1::Report::Origin origin = report.layout.origin;
  const std::string& job = report.head.job();
  if (job.size() > kLongestJobId) return nullptr;
  v1::Stay* stay = Latest(job, report.entry.node);
  // With no hooks, only its next phase tells that a job has come back after a reboot.
  if (stay == nullptr || (origin == v1::Report::NOTICE && stay->missed_epilog()) ||
      (job.empty() && stay->end_unix_us() != 0)) {
    stay = Begin(job, report);
  }
  stay->set_position(report.entry.position);
  if (stay->end_unix_us() != 0) return stay;
  stay->set_live(stay->live() || report.layout.live());
  stay->set_first_unix_us(std::min(stay->first_unix_us(), report.time_unix_us));
  stay->set_last_unix_us(std::max(stay->last_unix_us(), report.time_unix_us));
  if (origin == v1::Report::DAEMON || origin == v1::Report::SAMPLE) SetRunning(true, stay);
  return stay;
}

void JobBook::NotePhases(const Skimmed& report, v1::Stay* stay) {
  auto& unmarked = *stay->mutable_unmarked_phases();
  stays_ -= unmarked.size();
  for (const v1::Phase& phase : report.head.phases()) {
    if (phase.name().size() > kLongestPhaseName) continue;
    const auto same = [&](const v1::Phase& other) {
      return other.start_unix_us() == phase.start_unix_us() && other.name() == phase.name();
    };
    if (phase.end_unix_us() != 0) {
      unmarked.erase(std::remove_if(unmarked.begin(), unmarked.end(), same), unmarked.end());
    } else if (stay->end_unix_us() == 0 && std::ranges::none_of(unmarked, same)) {
      if (v1::Phase* open = OpenPhase(stay)) open->set_end_unix_us(phase.start_unix_us());
      if (unmarked.size() >= kMostUnmarkedPhases) unmarked.DeleteSubrange(0, 1);
      v1::Phase& added = *unmarked.Add();
      added.set_name(phase.name());
      added.set_start_unix_us(phase.start_unix_us());
    }
  }
  stays_ += unmarked.size();
  if (report.layout.live() && stay->start_unix_us() == 0) {
    SetRunning(OpenPhase(stay) != nullptr, stay);
  }
}

void JobBook::NotePulses(const Skimmed& report, v1::Stay* named) {
  absl::Span<v1::Stay* const> stays;
  if (const auto found = running_.find(report.entry.node);
      report.layout.live() && found != running_.end()) {
    stays = found->second;
  }
  if (stays.empty() && named != nullptr && named->end_unix_us() == 0) stays = {&named, 1};
  if (stays.empty() || !report.layout.readings.Pick(report.entry.packed, &readings_)) return;
  for (v1::Stay* stay : stays.subspan(0, kMostJobsWithPulses)) {
    NotePulse(report.layout, readings_, report.time_unix_us, stay);
  }
}

void JobBook::Note(const Skimmed& report, v1::NodeHistory* node) {
  // A prolog may tell of a job's new run before the end of its last.
  for (const bool ended : {true, false}) {
    for (const v1::Job& job : report.head.jobs()) {
      if ((job.end_unix_us() != 0) == ended) NoteRecord(job, report, node);
    }
  }
  const bool has_phases = !report.head.phases().empty();
  v1::Stay* named = !report.head.job().empty() || has_phases ? NoteName(report) : nullptr;
  if (named != nullptr && has_phases) NotePhases(report, named);
  // A hook sees the GPUs before or after the job's work.
  const v1::Report::Origin origin = report.layout.origin;
  if (report.layout.readings.size() > 0 && origin != v1::Report::PROLOG &&
      origin != v1::Report::EPILOG) {
    NotePulses(report, named);
  }
  if (stays_ > kMostStays) DropOldest();
}

void JobBook::DropOldest() {
  std::vector<std::tuple<bool, int64_t, std::string>> by_age;
  for (const auto& [job, stays] : jobs_) {
    auto& [running, position, id] = by_age.emplace_back(false, 0, job);
    for (const auto& stay : stays) {
      running |= stay->running();
      position = std::max(position, stay->position());
    }
  }
  std::ranges::sort(by_age);
  for (const std::string& job : by_age | std::views::elements<2>) {
    if (stays_ <= kMostStays / 10 * 9) break;
    const auto dropped = jobs_.extract(job);
    for (const auto& stay : dropped.mapped()) {
      SetRunning(false, stay.get());
      latest_.erase({stay->job(), stay->node()});
      stays_ -= 1 + stay->unmarked_phases_size();
    }
  }
}

}  // namespace vitals
