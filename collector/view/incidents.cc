#include "collector/view/incidents.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>

#include <map>
#include <span>
#include <utility>

#include "checks/drain/proof.h"
#include "checks/report/report_text.h"
#include "collector/view/csv.h"
#include "collector/view/nodes.h"
#include "common/host_list.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr size_t kFewestInIncident = 5;
constexpr int64_t kIncidentWindowUs = int64_t{10} * 60 * 1000000;

struct Onset {
  int64_t unix_us;
  const std::string* node;
  const v1::Finding* finding;
  v1::Verdict worst;
};

v1::Incident IncidentOf(std::span<const Onset> burst) {
  v1::Incident incident;
  const v1::Finding& first = *burst.front().finding;
  incident.set_code(first.code());
  incident.set_message(first.message());
  incident.set_action(first.action());
  incident.set_first_unix_us(burst.front().unix_us);
  incident.set_last_unix_us(burst.back().unix_us);
  for (const Onset& onset : burst) {
    incident.add_nodes(*onset.node);
    incident.set_verdict(std::max(incident.verdict(), onset.worst));
  }
  absl::c_sort(*incident.mutable_nodes(), NaturalLess);
  return incident;
}

void AddBursts(std::span<const Onset> onsets, std::vector<v1::Incident>* incidents) {
  const auto dense_at = [&](size_t start) {
    const size_t last = start + kFewestInIncident - 1;
    return last < onsets.size() &&
           onsets[last].unix_us - onsets[start].unix_us <= kIncidentWindowUs;
  };
  for (size_t start = 0; start < onsets.size();) {
    size_t end = start + 1;
    for (size_t i = start; i < end; ++i) {
      if (dense_at(i)) end = i + kFewestInIncident;
    }
    if (end - start > 1) incidents->push_back(IncidentOf(onsets.subspan(start, end - start)));
    start = end;
  }
}

std::string HostListOf(const v1::Incident& incident) {
  return CompressHostList({incident.nodes().begin(), incident.nodes().end()});
}

}  // namespace

std::vector<v1::Incident> FindIncidents(const std::vector<v1::NodeSummary>& nodes) {
  std::map<std::string, std::vector<Onset>> by_code;
  for (const v1::NodeSummary& node : nodes) {
    if (!IsJudged(node)) continue;
    for (const v1::Finding& finding : node.findings()) {
      if (finding.since_unix_us() <= 0 || finding.check() == kHoldCheck) continue;
      std::vector<Onset>& onsets = by_code[finding.code()];
      const Onset onset = {finding.since_unix_us(), &node.node(), &finding, finding.verdict()};
      if (onsets.empty() || onsets.back().node != onset.node) onsets.push_back(onset);
      // A node counts once, by its newest: an old fault must not keep it out of today's incident.
      const v1::Verdict worst = std::max(onsets.back().worst, onset.worst);
      if (onset.unix_us > onsets.back().unix_us) onsets.back() = onset;
      onsets.back().worst = worst;
    }
  }
  std::vector<v1::Incident> incidents;
  for (auto& [code, onsets] : by_code) {
    absl::c_stable_sort(onsets, [](auto& a, auto& b) { return a.unix_us < b.unix_us; });
    AddBursts(onsets, &incidents);
  }
  absl::c_stable_sort(incidents, [](const v1::Incident& a, const v1::Incident& b) {
    return std::pair(a.verdict(), a.nodes_size()) > std::pair(b.verdict(), b.nodes_size());
  });
  return incidents;
}

std::string IncidentsText(const std::vector<v1::Incident>& incidents, absl::Time now, bool colour) {
  std::string text;
  for (const v1::Incident& incident : incidents) {
    const absl::Time first = absl::FromUnixMicros(incident.first_unix_us());
    const absl::Duration span = absl::FromUnixMicros(incident.last_unix_us()) - first;
    absl::StrAppend(&text, "\n", Paint("incident", VerdictColour(incident.verdict()), colour), "  ",
                    Paint(incident.code(), Colour::kBold, colour), "  ",
                    Counted(incident.nodes_size(), "node"), "  ", Printable(HostListOf(incident)),
                    "\n  began ", FormatAge(std::max(now - first, absl::ZeroDuration())),
                    " ago, all within ", FormatAge(std::max(span, absl::Seconds(1))), "\n  ",
                    Paint("next:", Colour::kBold, colour),
                    " look for what they share: a switch, power, cooling, a server or a change\n");
  }
  return text;
}

std::string IncidentsInFull(const std::vector<v1::Incident>& incidents, absl::Time now,
                            bool colour) {
  if (incidents.empty()) {
    return absl::StrCat("No incidents. One is a fault that began on ", kFewestInIncident,
                        " or more nodes within ", FormatAge(absl::Microseconds(kIncidentWindowUs)),
                        ", and still stands.\n");
  }
  std::string text = Paint(Counted(incidents.size(), "incident"), Colour::kBold, colour) + "\n";
  for (const v1::Incident& incident : incidents) {
    absl::StrAppend(&text, IncidentsText({incident}, now, colour), "  ",
                    Paint("on the first:", Colour::kBold, colour), " ",
                    Printable(incident.message()), "; ", Printable(incident.action()), "\n");
  }
  return text;
}

std::string IncidentCsv(const v1::Incident& incident) {
  return CsvCells({incident.code(), VerdictName(incident.verdict()),
                   absl::StrCat(incident.nodes_size()), HostListOf(incident),
                   CsvTime(incident.first_unix_us()), CsvTime(incident.last_unix_us()),
                   incident.message(), incident.action()}) +
         "\n";
}

}  // namespace vitals
