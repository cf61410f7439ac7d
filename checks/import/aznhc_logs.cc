// Splits AzNHC's logs into runs: a node's own log, and the one that distributed_nhc gathers.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <deque>
#include <utility>

#include "checks/import/aznhc_run.h"
#include "checks/import/readers.h"
#include "checks/import/reading.h"
#include "common/host_list.h"
#include "common/text.h"

namespace vitals {
namespace {

struct VmHeader {
  void Read(absl::string_view line) {
    static const LazyRE2 kField = {R"((?i)^(VM NAME|COMPUTER NAME|VM HOST NAME|VM SKU):\s*(\S+))"};
    std::string key;
    std::string value;
    if (Finds(kField, line, &key, &value)) fields[absl::AsciiStrToUpper(key)] = value;
  }

  v1::Report Finish(AznhcRun run) {
    v1::Report report = std::move(run).Finish(absl::AsciiStrToLower(Excerpt(fields["VM SKU"])));
    // The last valid one wins, since a scheduler knows the node by its host name.
    for (const char* key : {"VM NAME", "COMPUTER NAME", "VM HOST NAME"}) {
      NameNode(fields[key], &report);
    }
    return report;
  }

  absl::flat_hash_map<std::string, std::string> fields;
};

}  // namespace

bool LooksLikeAznhc(absl::string_view text) {
  static const LazyRE2 kOwnLine = {
      R"((?im)^\s*(?:\d+: +)?(?:\[\d+\] - )?(?:Azure Healthcheck log|-+ VM Meta Data|)"
      R"((?:SUCCESS|WARNING|ERROR):\s+\S*nhc: |ERROR Health check failed|Running check: |)"
      R"(Node Health Check (?:starting|completed)|Health checks completed with exit code|)"
      R"(The vm SKU .* not supported|DEBUG:\s+(?:\w+_GPU_\d|[nr]ccl_all_red|ib_write_lb_|stream_)))"};
  return Finds(kOwnLine, text);
}

absl::Status ImportAznhc(absl::string_view text, std::vector<v1::Report>* reports) {
  static const LazyRE2 kHeader = {R"((?i)^-+ VM Meta Data)"};
  static const LazyRE2 kStarting = {R"((?i)^(?:\[\d+\] - )?Node Health Check starting)"};
  const size_t first = reports->size();
  VmHeader header;  // In a container, only the first run writes one.
  AznhcRun run;
  bool announced = false;  // A header awaits its run.
  bool starting_seen = false;
  const auto finish = [&] {
    reports->push_back(header.Finish(std::exchange(run, {})));
    announced = starting_seen = false;
  };
  for (const absl::string_view line : ToolLines(text)) {
    if (Finds(kHeader, line)) {
      if (run.started() || announced) finish();
      header = {};
      announced = true;
    } else if (Finds(kStarting, line)) {
      if (starting_seen || run.passed() || run.failed()) finish();
      starting_seen = true;
    }
    if (!run.Read(line) && !run.started()) header.Read(line);
    if (run.exited()) finish();
  }
  if (run.started() || announced || starting_seen || reports->size() == first) finish();

  // Only a verbose run has times. One without must not come to count as later than the next.
  for (size_t i = reports->size() - 1; i > first; --i) {
    v1::Report& before = (*reports)[i - 1];
    const v1::Report& after = (*reports)[i];
    if (before.time_unix_us() == 0 && after.time_unix_us() != 0 && before.node() == after.node()) {
      before.set_time_unix_us(after.time_unix_us() - 1);
    }
  }
  return absl::OkStatus();
}

bool LooksLikeAznhcFleet(absl::string_view text) {
  static const LazyRE2 kRow = {
      R"((?im)^\s*(?:\d+: +)?(?:NHC-(?:RESULT|DEBUG) +)?[\w.-]+[ \t]*\|[ \t]*(?:\[\d+\] - )?)"
      R"((?:Healthy\s*$|ERROR:\s+(?:nhc:|No results)|Failed to run health checks|DEBUG: ))"};
  return Finds(kRow, text);
}

absl::Status ImportAznhcFleet(absl::string_view text, std::vector<v1::Report>* reports) {
  static const LazyRE2 kRow = {R"((?i)^(?:NHC-(RESULT|DEBUG) +)?([^\s|]+)\s*\|\s*(.*))"};
  static const LazyRE2 kVerdict = {R"((?i)^(?:(Healthy)$|(?:\[\d+\] - )?ERROR|Failed to run))"};
  std::deque<std::pair<std::string, AznhcRun>> runs;
  absl::flat_hash_map<std::string, size_t> newest;  // By node.
  LineErrors errors;
  size_t number = 0;
  for (const absl::string_view line : ToolLines(text)) {
    ++number;
    std::string tag, node, result, healthy;
    if (!Finds(kRow, line, &tag, &node, &result)) continue;
    if (const absl::Status valid = ValidateNodeName(node); !valid.ok()) {
      errors.Add(number, valid.message());
      continue;
    }
    // No run is both healthy and failed, so such rows are of logs joined together.
    const bool verdict = Finds(kVerdict, result, &healthy);
    const auto [entry, added] = newest.try_emplace(node, 0);
    if (added || (verdict && (healthy.empty() ? runs[entry->second].second.passed()
                                              : runs[entry->second].second.failed()))) {
      entry->second = runs.size();
      runs.emplace_back(node, AznhcRun());
    }
    AznhcRun& run = runs[entry->second].second;
    if (!run.Read(result) && !run.started() && !absl::EqualsIgnoreCase(tag, "DEBUG")) {
      errors.Add(number, absl::StrCat("'", result, "' is not a result of AzNHC"));
    }
  }
  reports->reserve(reports->size() + runs.size());
  for (; !runs.empty(); runs.pop_front()) {
    auto& [node, run] = runs.front();
    if (run.started()) reports->emplace_back(std::move(run).Finish("")).set_node(node);
  }
  return errors.status();
}

}  // namespace vitals
