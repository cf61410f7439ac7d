#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <cmath>
#include <map>

#include "checks/report/categories.h"
#include "checks/report/json.h"
#include "collector/analysis/analyst.h"
#include "collector/peers/peer_watch.h"
#include "collector/view/drains.h"
#include "collector/view/nodes.h"
#include "collector/web/answers.h"
#include "common/status.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr int kChartPoints = 360;

PageJson FindingsAnswer(const v1::NodeDetail& node, absl::Time now) {
  PageJson findings = PageJson::array();
  for (const v1::Finding& finding : node.findings()) {
    findings.push_back(
        {{"verdict", VerdictName(finding.verdict())},
         {"code", finding.code()},
         {"device", finding.device()},
         {"message", finding.message()},
         {"action", finding.action()},
         {"age", AgeOfFinding(finding, now)},
         {"job", finding.job()},
         {"evidence", std::vector(finding.evidence().begin(), finding.evidence().end())}});
  }
  return findings;
}

PageJson GpusAnswer(const v1::NodeDetail& node) {
  PageJson gpus = PageJson::array();
  for (const v1::Gpu& gpu : node.gpus()) {
    const std::string name = absl::StrCat("gpu", gpu.index());
    v1::Verdict worst = v1::VERDICT_UNSPECIFIED;
    for (const v1::Finding& finding : node.findings()) {
      // The GPUs are numbered afresh when one is lost, so an address outranks a name.
      const bool addressed = !gpu.pci_address().empty() && finding.device_key().contains(':');
      if (addressed ? finding.device_key() == gpu.pci_address() : finding.device() == name) {
        worst = std::max(worst, finding.verdict());
      }
    }
    PageJson& row = gpus.emplace_back(PageJson::parse(ToJson(gpu)));
    row["name"] = name;
    row["verdict"] = worst ? VerdictName(worst) : "";
  }
  return gpus;
}

struct PlacedFigure {
  const v1::Measurement* figure;
  const v1::Placement* placement;  // Never null.
};

// The figures of one test. Their cohorts can differ, so it shows that of the worst placed.
PageJson BenchmarkAnswer(const std::vector<PlacedFigure>& placed, absl::Time now) {
  const v1::Measurement& first = *placed.front().figure;
  PageJson answer = {
      {"category", first.category()}, {"name", first.name()}, {"unit", first.unit()}};
  int64_t oldest = first.time_unix_us();
  std::string note;
  for (const auto& [figure, placement] : placed) {
    oldest = std::min<int64_t>(oldest, figure->time_unix_us());
    if (note.empty()) note = figure->not_judged();
    answer["figures"].push_back({{"device", figure->device()},
                                 {"peer", figure->peer()},
                                 {"value", figure->value()},
                                 {"outlier", placement->outlier()}});
  }
  answer["age"] = AgeOf(oldest, now);
  answer["note"] = note;
  const auto worst = std::ranges::min_element(placed, {}, [](const PlacedFigure& one) {
    return std::pair(!one.placement->outlier(), one.figure->value());
  });
  answer["worst"] = answer["figures"][worst - placed.begin()];
  if (const v1::Placement& among = *worst->placement; among.has_peer_median()) {
    answer["peers"] = {
        {"count", among.peers()},
        {"median", among.peer_median()},
        {"quantiles", std::vector(among.quantiles().begin(), among.quantiles().end())}};
  }
  return answer;
}

PageJson BenchmarksAnswer(const v1::NodeDetail& node, const std::vector<v1::Placement>& placements,
                          absl::Time now) {
  const auto key = [](const v1::Measurement& figure) {
    return SeriesKey(figure) + figure.method();
  };
  std::map<std::string, const v1::Placement*> placement_of;
  for (const v1::Placement& placement : placements)
    placement_of[key(placement.figure())] = &placement;

  std::map<std::pair<std::string, std::string>, size_t> test_of;
  std::vector<std::vector<PlacedFigure>> tests;  // In the order first seen.
  for (const v1::Measurement& figure : node.measurements()) {
    if (figure.category() == kUtilization.name || !std::isfinite(figure.value())) continue;
    const auto [test, added] =
        test_of.try_emplace({figure.category(), figure.name()}, tests.size());
    if (added) tests.emplace_back();
    const v1::Placement* placement = placement_of[key(figure)];
    tests[test->second].push_back(
        {&figure, placement ? placement : &v1::Placement::default_instance()});
  }
  PageJson benchmarks = PageJson::array();
  for (const auto& test : tests) benchmarks.push_back(BenchmarkAnswer(test, now));
  return benchmarks;
}

double SecondsOf(int64_t microseconds) { return microseconds / 1e6; }

}  // namespace

absl::StatusOr<PageJson> NodeAnswer(const Observed& observed, EventIndex& events,
                                    const HttpFields& query, absl::Time now) {
  const std::string name = query.Get("node");
  ASSIGN_OR_RETURN(const v1::NodeDetail node, DescribeNode(observed.fleet, observed.store, name));
  ASSIGN_OR_RETURN(const NodeFilter filter, NodeFilter::Of(name));
  ASSIGN_OR_RETURN(PageJson history, EventsAnswer(events, filter, EventIndex::kMostEvents, now));
  std::vector<std::string> draining =
      absl::StrSplit(DrainingText(node, now, /*colour=*/false), '\n', absl::SkipWhitespace());
  for (std::string& line : draining) absl::StripAsciiWhitespace(&line);
  return PageJson{{"name", name},
                  {"verdict", VerdictName(node.verdict())},
                  {"facts", NodeFacts(node, now)},
                  {"findings", FindingsAnswer(node, now)},
                  {"draining", draining},
                  {"gpus", GpusAnswer(node)},
                  {"gpusAge", AgeOf(node.gpus_time_unix_us(), now)},
                  {"benchmarks", BenchmarksAnswer(node, observed.peers.Placements(name), now)},
                  {"events", std::move(history)}};
}

absl::StatusOr<PageJson> UtilizationAnswer(const Observed& observed, const HttpFields& query,
                                           absl::Time now) {
  ASSIGN_OR_RETURN(const absl::Time since, ParseTimeOrAge(query.Get("since"), now));
  if (since >= now || since < absl::UnixEpoch()) {
    return absl::InvalidArgumentError("'since' must be between 1970 and now");
  }
  ASSIGN_OR_RETURN(const UtilizationChart chart,
                   observed.analyst.Utilization(query.Get("node"), since, now, kChartPoints));
  PageJson all = PageJson::array(), phases = PageJson::array();
  for (const UtilizationChart::Series& series : chart.series) {
    PageJson points = PageJson::array();
    for (const UtilizationChart::Point& point : series.points) {
      points.push_back({SecondsOf(point.unix_us), point.mean, point.min, point.max});
    }
    all.push_back({{"resource", series.resource}, {"points", std::move(points)}});
  }
  for (const v1::Phase& phase : chart.phases) {
    phases.push_back({{"name", phase.name()},
                      {"start", SecondsOf(phase.start_unix_us())},
                      {"end", SecondsOf(phase.end_unix_us())}});
  }
  return PageJson{{"since", SecondsOf(absl::ToUnixMicros(since))},
                  {"until", SecondsOf(absl::ToUnixMicros(now))},
                  {"step", SecondsOf(chart.step_us)},
                  {"sampled", chart.sampled},
                  {"series", std::move(all)},
                  {"phases", std::move(phases)}};
}

}  // namespace vitals
