// Prometheus remote write: each report's figures at their own times, and the present state.
#include <absl/time/clock.h>
#include <re2/re2.h>

#include <algorithm>

#include "checks/report/standing.h"
#include "collector/export/sample_queue.h"
#include "collector/export/series/fleet_series.h"
#include "collector/export/sinks.h"
#include "common/status.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kPointsPerBatch = 50000;
// A query looks back five minutes, so a figure that still holds is repeated once it is this old.
constexpr absl::Duration kRepeatAge = absl::Minutes(3);
// A repeat is dated this far back, so that it does not overtake a report that is on its way.
constexpr absl::Duration kRepeatDelay = absl::Minutes(1);
constexpr absl::Duration kLongestStateInterval = absl::Minutes(1);

class RemoteWrite : public Sink {
 public:
  RemoteWrite(const v1::RemoteWriteConfig& config, std::unique_ptr<Receiver> receiver,
              SeriesSources sources)
      : sources_(std::move(sources)),
        interval_(absl::Milliseconds(config.interval_ms())),
        queue_(std::move(receiver), {config.labels().begin(), config.labels().end()}) {}

  absl::Status AddReport(const LogEntry& entry, const Decoder& decoder) override {
    Figures figures = sources_.reader.Read(entry, decoder);
    const auto time = &Figure::time_unix_us;
    if (!std::ranges::is_sorted(figures.all, {}, time)) {
      std::ranges::stable_sort(figures.all, {}, time);
    }
    for (const Figure& figure : figures.all) {
      queue_.Add({entry.node, figure.series, figure.value}, figure.time_unix_us / 1000);
    }
    queue_.Keep(std::move(figures.plan));
    over_limit_ += figures.omitted;
    return absl::OkStatus();
  }

  // So the receiver gets each verdict, even one that came and went while it was down.
  void AddEvent(const v1::Event& event) override {
    if (event.verdict() == event.previous_verdict()) return;
    for (const auto& [verdict, value] :
         {std::pair(event.previous_verdict(), kStaleMark), std::pair(event.verdict(), 1.0)}) {
      if (verdict == v1::VERDICT_UNSPECIFIED) continue;
      const Series* series = pool_.Get(kNodeVerdict, {{"verdict", VerdictName(verdict)}}).get();
      const Sample sample = {event.node(), series, value};
      AddState(sample, event.time_unix_us() / 1000);
      if (value != 1) standing_.erase(KeyOf(sample));
    }
  }

  void AddPresent() override {
    if (BootClock() - present_at_ < interval_) return;
    present_at_ = BootClock();
    const absl::Time now = absl::Now();
    const std::vector<v1::NodeSummary> nodes = sources_.fleet.Summaries();
    const auto state = std::make_shared<Samples>();
    sources_.add_state(nodes, state.get());
    queue_.Keep(state);
    auto ended = std::exchange(standing_, {});
    for (const std::deque<Sample>& family : state->by_family()) {
      for (const Sample& sample : family) {
        AddState(sample, absl::ToUnixMillis(now));
        ended.erase(KeyOf(sample));
      }
    }
    for (const auto& [key, was] : ended) {
      AddState({was.node, was.series.get(), kStaleMark}, absl::ToUnixMillis(now));
      standing_.erase(key);
      queue_.Keep(was.series);
    }
    // What cannot be read now is repeated later.
    sources_.newest.ForEach(nodes, [&](const auto& node) { Repeat(node, now); }).IgnoreError();
  }

  bool full() const override { return queue_.size() >= kPointsPerBatch; }

  absl::Status Flush(const std::stop_token& stop, Tally* tally) override {
    RETURN_IF_ERROR(queue_.Flush(absl::Now(), stop, tally));
    if (over_limit_ == 0) return absl::OkStatus();
    tally->dropped[kOverLimit] += std::exchange(over_limit_, 0);
    tally->why_dropped = absl::StrCat("a report has over ", kMaxSeriesPerNode, " series");
    return absl::OkStatus();
  }

 private:
  struct Standing {
    std::string node;
    std::shared_ptr<const Series> series;
  };

  // The order of states matters more than the millisecond.
  void AddState(const Sample& sample, int64_t unix_ms) {
    queue_.Add(sample, std::max(unix_ms, queue_.NewestMs(sample) + 1));
    standing_[KeyOf(sample)] = {std::string(sample.node), sample.series->shared_from_this()};
  }

  void Repeat(const NewestFigures::Node& node, absl::Time now) {
    // A repeat would put whatever follows it out of order: the rest of an import of old files, or
    // the backlog of a daemon that is cut off.
    const auto is_news = [&](const std::shared_ptr<const Figures>& source) {
      return absl::FromUnixMicros(source->imported_unix_us) > now - interval_;
    };
    if (std::ranges::any_of(node.sources, is_news)) return;
    const bool frequent = node.interval > absl::ZeroDuration() && node.interval <= kRepeatAge;

    const absl::Time due = now - kRepeatAge;
    for (const Figure& figure : node.figures) {
      if (figure.kind == Figure::kUsage || (figure.is_reading() && frequent) ||
          figure.time_unix_us >= absl::ToUnixMicros(due)) {
        continue;
      }
      const Sample sample = {node.name, figure.series, figure.value};
      if (queue_.NewestMs(sample) >= absl::ToUnixMillis(due)) continue;
      queue_.Add(sample, absl::ToUnixMillis(now - kRepeatDelay));
    }
    for (const auto& source : node.sources) queue_.Keep(source);
  }

  const SeriesSources sources_;
  const absl::Duration interval_;
  SampleQueue queue_;
  SeriesPool pool_;
  absl::flat_hash_map<uint64_t, Standing> standing_;  // The state's series that have not ended.
  absl::Duration present_at_ = -absl::InfiniteDuration();
  int64_t over_limit_ = 0;
};

}  // namespace

MadeSink MakeRemoteWrite(const v1::RemoteWriteConfig& config, SeriesSources sources) {
  const absl::Duration interval = absl::Milliseconds(config.interval_ms());
  if (interval < absl::Seconds(1) || interval > kLongestStateInterval) {
    return absl::InvalidArgumentError("interval must be from 1s to 1m");
  }
  for (const auto& [name, value] : config.labels()) {
    if (!RE2::FullMatch(name, "[a-zA-Z]\\w*") || name == "node" || value.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("labels: '", Excerpt(name),
                       "' needs a value, and a name of letters, digits and '_' other than 'node'"));
    }
  }
  ASSIGN_OR_RETURN(auto receiver,
                   Receiver::Open({.url = config.url(),
                                   .http = config.http(),
                                   .headers = {"Content-Encoding: snappy",
                                               "Content-Type: application/x-protobuf",
                                               "X-Prometheus-Remote-Write-Version: 0.1.0"}}));
  return std::make_unique<RemoteWrite>(config, std::move(receiver), std::move(sources));
}

}  // namespace vitals::telemetry
