#include "collector/metrics/metrics.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <map>
#include <utility>

#include "checks/report/standing.h"
#include "collector/view/nodes.h"
#include "common/text.h"

namespace vitals {
namespace {

class Exposition {
 public:
  using Label = std::pair<const char*, std::string>;

  // Starts a metric. A name that ends in "_total" is a counter's.
  Exposition& Metric(absl::string_view name, absl::string_view help) {
    name_ = absl::StrCat("vitals_", name);
    absl::StrAppend(&text_, "# HELP ", name_, " ", help, "\n# TYPE ", name_,
                    name_.ends_with("_total") ? " counter\n" : " gauge\n");
    return *this;
  }

  Exposition& Sample(int64_t value, std::initializer_list<Label> labels = {}) {
    text_ += name_;
    const char* separator = "{";
    for (const auto& [label, text] : labels) {
      absl::StrAppend(&text_, std::exchange(separator, ","), label, "=\"",
                      absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
                      "\"");
    }
    absl::StrAppend(&text_, labels.size() > 0 ? "} " : " ", value, "\n");
    return *this;
  }

  std::string Take() { return std::move(text_); }

 private:
  std::string name_;
  std::string text_;
};

void ExposeFleet(const std::vector<v1::NodeSummary>& nodes, Exposition& out) {
  out.Metric("nodes", "Nodes by verdict.");
  for (const auto& [verdict, count] : CountVerdicts(nodes)) {
    out.Sample(count, {{"verdict", VerdictName(verdict)}});
  }
  out.Metric("nodes_with_finding", "Nodes against which a finding with this code stands.");
  for (const Cause& cause : GroupByCause(nodes)) {
    out.Sample(std::ssize(cause.cases),
               {{"code", cause.code}, {"verdict", VerdictName(cause.verdict)}});
  }
  out.Metric("node_verdict", "1 for each node's verdict.");
  for (const v1::NodeSummary& node : nodes) {
    if (IsJudged(node))
      out.Sample(1, {{"node", node.node()}, {"verdict", VerdictName(node.verdict())}});
  }
  out.Metric("node_last_seen_timestamp_seconds", "When the node's last report arrived.");
  for (const v1::NodeSummary& node : nodes) {
    if (node.last_seen_unix_us() == 0 || !IsJudged(node)) continue;
    out.Sample(node.last_seen_unix_us() / 1000000, {{"node", node.node()}});
  }
  const auto drains = [&](v1::DrainStatus::State state) {
    return absl::c_count_if(nodes, [&](const auto& node) { return node.drain().state() == state; });
  };
  out.Metric("nodes_drained", "Nodes that Vitals holds drained, or would drain.")
      .Sample(drains(v1::DrainStatus::DRAINED), {{"state", "drained"}})
      .Sample(drains(v1::DrainStatus::WOULD_DRAIN), {{"state", "would_drain"}});
  out.Metric("nodes_away", "Nodes that Slurm has powered down or in maintenance.")
      .Sample(absl::c_count_if(nodes, std::not_fn(IsJudged)));
}

}  // namespace

std::string MetricsText(const Observed& observed, MetricsForm /*form*/) {
  const IngestCounters& counters = observed.counters;
  Exposition out;
  ExposeFleet(observed.fleet.Summaries(), out);
  out.Metric("brake_on", "1 while the drain brake is on.")
      .Sample(observed.fleet.controls()->braked());
  out.Metric("reports_total", "Reports received, by what became of them.")
      .Sample(counters.stored, {{"outcome", "stored"}})
      .Sample(counters.repeated, {{"outcome", "repeated"}})
      .Sample(counters.refused, {{"outcome", "refused"}});
  out.Metric("commits_total", "Commits to the store.")
      .Sample(counters.commits, {{"outcome", "ok"}})
      .Sample(counters.failed_commits, {{"outcome", "failed"}});
  out.Metric("expired_entries_total", "Entries that retention removed.").Sample(counters.expired);
  out.Metric("agent_streams", "Open streams from agents.").Sample(counters.open_streams);
  if (const auto used = observed.store.UsedBytes(); used.ok()) {
    out.Metric("store_used_bytes", "Space in use in the store.")
        .Sample(static_cast<int64_t>(*used));
  }
  out.Metric("authority_expiry_timestamp_seconds", "When the authority's certificate expires.")
      .Sample(absl::ToUnixSeconds(ExpiryOf(observed.authority.keys().certificate.get())));
  out.Metric("build_info", "The collector's version.").Sample(1, {{"version", VITALS_VERSION}});
  return out.Take();
}

}  // namespace vitals
