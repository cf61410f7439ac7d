#include "collector/peers/series_rules.h"

#include <absl/algorithm/container.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>

namespace vitals {
namespace {

constexpr double kOutlierSigmas = 4.5;
constexpr double kDriftSigmas = 4;
// What is out stays out until it is within this share of the limit, so noise cannot toggle it.
constexpr double kRecovery = 0.6;
constexpr double kNoiseWeight = 0.125;
constexpr double kStepsPerSigma = 1.13;  // The mean distance between two normal samples.

double LeastOutlier(const Series& series) {
  return series.slot->cohort->config->outlier_percent() / 100;
}
double FarOut(const Series& series) {
  return series.slot->cohort->config->unhealthy_percent() / 100;
}
double LeastDrift(const Series& series) {
  return series.slot->cohort->config->drift_percent() / 100;
}

double Apart(double a, double b) { return 1 - std::min(a, b) / std::max(a, b); }

void UpdateNoise(Series* series) {
  // A fall is not noise, so one step counts for only so much.
  const double step = std::min(Apart(series->value, series->previous) / kStepsPerSigma,
                               std::max(3.0 * series->noise, LeastDrift(*series) / 2));
  series->noise = static_cast<float>(std::lerp(series->noise, step, kNoiseWeight));
}

float FirstNoise(const Series& series) {
  std::vector<float> steps;
  for (size_t i = 1; i < kBaselineRuns; ++i) {
    steps.push_back(static_cast<float>(Apart(series.first[i - 1], series.first[i])));
  }
  return MedianOf(steps);
}

// The nearest mode, unless the figure is well clear of it on the way to a better one.
float ModeToJudgeBy(const Series& series, const std::vector<float>& modes, double limit) {
  const float nearest = *absl::c_min_element(
      modes, [&](float a, float b) { return Apart(a, series.value) < Apart(b, series.value); });
  if (WorseBy(series, series.value, nearest) > -2 * limit) return nearest;
  float best = nearest;
  for (const float mode : modes) {
    if (WorseBy(series, series.value, mode) > 0 &&
        (best == nearest || Apart(mode, series.value) < Apart(best, series.value))) {
      best = mode;
    }
  }
  return best;
}

bool HasFallen(const Series& series, double far) {
  return WorseBy(series, series.value, series.first[0]) > far;
}

// A few nodes that have always been at one level may be a model that the hardware's name hides.
// Many that have fallen to one level point to a setting, such as a power cap.
bool HasCompany(const Series& series, size_t peers, double limit, double far) {
  const bool fell = HasFallen(series, far);
  size_t room = fell ? std::max<size_t>(5, peers / 100) : std::max<size_t>(3, peers / 200);
  return absl::c_any_of(series.slot->members, [&](const Series* other) {
    return other->imported == series.imported && Apart(other->value, series.value) < limit &&
           (!fell || HasFallen(*other, far)) && room-- == 0;
  });
}

bool OnLikePlatforms(const Series& a, const Series& b) {
  const auto source = a.imported ? &PeerNode::imported : &PeerNode::live;
  return std::ranges::equal((a.node->*source).platform, (b.node->*source).platform,
                            [](auto& x, auto& y) { return x.empty() || y.empty() || x == y; });
}

// Whether most of ten or more nodes on its own platform do much better. If the figure has not
// fallen they must always have, or else it was they that changed.
bool IsBeatenOnItsPlatform(const Series& series, double far) {
  const bool fell = HasFallen(series, far);
  const auto beats = [&](double value) { return WorseBy(series, series.value, value) > far; };
  size_t alike = 0, better = 0;
  for (const Series* other : series.slot->members) {
    if (other->imported != series.imported || !other->may_condemn ||
        !OnLikePlatforms(series, *other)) {
      continue;
    }
    ++alike;
    better += beats(other->value) && (fell || beats(other->first[0]));
  }
  return alike >= kFewestPeerNodes && 2 * better > alike;
}

// For an outlier that is not yet unhealthy.
void JudgeDistance(const PeerGroup& peers, double limit, double far, Series* series) {
  // Neither an import nor a figure from another place in the node can drain a live one.
  if (!series->may_condemn || series->slot->cohort->better == Cohort::Better::kUnknown ||
      peers.pooled || peers.imported != series->imported) {
    return;
  }
  // A tool's output may come from any machine. A site's own lines can name their hardware.
  const bool unnamed =
      series->slot->cohort->hardware.empty() && !series->slot->shape.method().empty();
  if (unnamed && !HasFallen(*series, far)) return;
  const auto is_far = [&](double value) {
    return value > 0 && absl::c_all_of(peers.distribution->modes, [&](float mode) {
             return WorseBy(*series, value, mode) > far;
           });
  };
  if (!is_far(series->value)) return;
  if (HasCompany(*series, peers.distribution->count, limit, far)) return;
  if (!IsBeatenOnItsPlatform(*series, kRecovery * far)) return;
  const bool confirmed = series->previous_may_condemn && is_far(series->previous);
  (confirmed ? series->far : series->unconfirmed) = true;
}

}  // namespace

double WorseBy(const Series& series, double value, double reference) {
  const Cohort::Better better = series.slot->cohort->better;
  const bool worse = better == Cohort::Better::kUnknown ||
                     (better == Cohort::Better::kHigher) == (value < reference);
  return worse ? Apart(value, reference) : -Apart(value, reference);
}

void FixBaseline(Series* series) {
  if (series->first_count < kBaselineRuns) return;
  std::vector<float> first(series->first.begin(), series->first.end());
  series->baseline = MedianOf(first);
}

void StartAfresh(Series* series) {
  series->value = series->previous = series->baseline = series->noise = 0;
  series->first = {};
  series->first_count = 0;
  series->drifted = false;
}

void RecordRun(double value, Series* series) {
  series->previous = static_cast<float>(series->value);
  series->value = value;
  if (series->first_count < kBaselineRuns) {
    series->first[series->first_count++] = static_cast<float>(value);
    if (series->first_count < kBaselineRuns) return;
    FixBaseline(series);
    series->noise = FirstNoise(*series);
  } else {
    UpdateNoise(series);
  }
  const double limit = std::max(LeastDrift(*series), kDriftSigmas * series->noise);
  const double now = WorseBy(*series, value, series->baseline);
  const double before = WorseBy(*series, series->previous, series->baseline);
  series->drifted = series->drifted ? now > kRecovery * limit : std::min(now, before) > limit;
}

PeerGroup PeersOf(const Series& series) {
  for (const bool pooled : {false, true}) {
    const PeerGroups& groups = pooled ? series.slot->cohort->pooled : series.slot->peers;
    if (!series.imported && groups.live) return {&*groups.live, pooled, false};
    // Imports never end what live peers have shown.
    if (groups.all && (series.imported || !series.far)) return {&*groups.all, pooled, true};
  }
  return {};
}

bool CompareWithPeers(Series* series) {
  const auto outcome = [&] { return std::tuple(series->outlier, series->far); };
  const auto before = outcome();
  const PeerGroup peers = PeersOf(*series);
  double limit = LeastOutlier(*series);
  if (peers.distribution != nullptr) {
    // A slot that is much noisier than the rest of its cohort is taken at its word.
    const double spread =
        peers.pooled ? peers.distribution->spread
                     : std::max(series->slot->cohort->spread, peers.distribution->spread * 0.6F);
    limit = std::max(limit, kOutlierSigmas * spread);
    series->peer_median = ModeToJudgeBy(*series, peers.distribution->modes, limit);
  } else if (!series->outlier) {
    series->peer_median = 0;
    return false;
  }
  // Losing its peers does not make a device well: it is held to the last median they had.
  const double worse = WorseBy(*series, series->value, series->peer_median);
  series->outlier = worse > (series->outlier ? kRecovery * limit : limit);
  series->far = series->far && series->outlier && worse > kRecovery * FarOut(*series);
  series->unconfirmed = false;
  if (peers.distribution == nullptr) {
    if (!series->outlier) series->peer_median = 0;
  } else if (const double far = std::max(FarOut(*series), 2 * limit); series->far) {
    // The first nodes that a setting reaches are no worse than the later ones.
    series->far =
        !HasFallen(*series, far) || !HasCompany(*series, peers.distribution->count, limit, far);
  } else if (series->outlier) {
    JudgeDistance(peers, limit, far, series);
  }
  return outcome() != before;
}

double ShortfallOf(const Series& series) {
  const auto under = [&](float reference) {
    return reference > 0 ? WorseBy(series, series.value, reference) : 0;
  };
  return std::max(under(series.peer_median), under(series.baseline));
}

double Widened(float value) {
  char text[32];
  double wide = value;
  std::from_chars(text, std::to_chars(text, std::end(text), value).ptr, wide);
  return wide;
}

}  // namespace vitals
