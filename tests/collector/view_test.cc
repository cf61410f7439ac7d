#include <absl/strings/str_format.h>

#include "collector/view/csv.h"
#include "collector/view/events.h"
#include "collector/view/nodes.h"
#include "tests/collector/rig.h"

namespace vitals {
namespace {

v1::NodeSummary Summary(const std::string& name, const std::string& findings = "") {
  auto node = Proto<v1::NodeSummary>(findings);
  node.set_node(name);
  node.set_verdict(WorstVerdict(node.findings()));
  node.set_last_seen_unix_us(absl::ToUnixMicros(kTestStart));
  for (v1::Finding& finding : *node.mutable_findings()) {
    finding.set_since_unix_us(absl::ToUnixMicros(kTestStart - absl::Minutes(5)));
  }
  return node;
}

// By RFC 4180, for a row without a line break in it.
Strings CellsOf(absl::string_view row) {
  Strings cells(1);
  bool quoted = false;
  for (size_t i = 0; i + 1 < row.size(); ++i) {
    if (row[i] == '"' && !(quoted && row[i + 1] == '"')) {
      quoted = !quoted;
    } else if (row[i] == ',' && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += row[i] == '"' ? row[++i] : row[i];
    }
  }
  return cells;
}

TEST(NodesTextTest, CountsThenCausesThenTheHealthy) {
  const std::string lost = R"pb(
    findings { code: "xid-79" verdict: UNHEALTHY device: "gpu3" message: "lost" action: "reboot" }
  )pb";
  const std::string hot = R"pb(
    findings { code: "hot" verdict: DEGRADED device: "gpu0" message: "91 C" imported: true }
    findings { code: "hot" verdict: DEGRADED device: "gpu1" message: "92 C" imported: true }
  )pb";
  std::vector<v1::NodeSummary> nodes;
  for (int i = 1; i <= 9; ++i) {
    nodes.push_back(Summary(absl::StrFormat("n%02d", i), i == 2 ? lost + hot : i < 6 ? lost : ""));
  }
  nodes.back().set_last_seen_unix_us(absl::ToUnixMicros(kTestStart - absl::Hours(25)));
  EXPECT_EQ(NodesText(nodes, kTestStart, /*colour=*/false), R"(9 nodes: 5 unhealthy, 4 healthy

incident  xid-79  5 nodes  n[01-05]
  began 5m ago, all within 1s
  next: look for what they share: a switch, power, cooling, a server or a change

unhealthy  xid-79  5 nodes  n[01-05]
  n01  gpu3  for 5m  lost
  n02  gpu3  for 5m  lost
  n03  gpu3  for 5m  lost
  and 2 more
  next: reboot

degraded  hot  1 node  n02
  n02  gpu0 +1  imported, 5m old  91 C

healthy  4 nodes  n[06-09]
  no report for over 24h: n09
)");
}

TEST(NodeTextTest, SaysHowOldEachThingIs) {
  auto node = Proto<v1::NodeDetail>(R"pb(
    node: "n1"
    verdict: UNHEALTHY
    hardware: "8x H100"
    last_seen_unix_us: 1799999995000000
    measurements { category: "OLD" name: "a" unit: "GB/s" value: 50 time_unix_us: 1799700000000000 }
    measurements { category: "NEW" name: "b" unit: "%" value: 10 time_unix_us: 1799999995000000 }
  )pb");
  *node.mutable_findings() =
      Summary("n1", "findings { code: 'xid-79' verdict: UNHEALTHY message: 'lost' }").findings();
  EXPECT_EQ(NodeText(node, kTestStart, /*colour=*/false),
            "n1  unhealthy  8x H100, last seen 5s ago\n"
            "\nFindings\n  unhealthy  xid-79  lost (for 5m)\n"
            "\nMeasured 5s ago\n  NEW  b  %  10.0\n"
            "\nMeasured 3d ago\n  OLD  a  GB/s  50.0\n");
}

TEST(EventTextTest, EachChangeIsALineThatGrepCanFind) {
  const auto event = Proto<v1::Event>(R"pb(
    time_unix_us: 1800000000500000
    node: "n1"
    kind: CLEARED
    verdict: DEGRADED
    by: "root"
    ended { code: "xid-79" device: "gpu3" }
    ended { code: "mount-missing" }
  )pb");
  EXPECT_EQ(EventText(event, /*colour=*/false),
            "2027-01-15T08:00:00Z  n1  degraded   cleared xid-79 on gpu3 by root\n"
            "2027-01-15T08:00:00Z  n1  degraded   cleared mount-missing by root\n");
}

TEST(EventTextTest, ImportedFindingNamesItsFile) {
  const auto event = Proto<v1::Event>(R"pb(
    kind: CHANGED
    message: "imported from a.log"
    findings { code: "slow" message: "9 GB/s" }
  )pb");
  EXPECT_THAT(EventText(event, false), HasSubstr("found slow: 9 GB/s (imported from a.log)\n"));
}

TEST(CsvTest, FiguresKeepTheirSignAndPrecision) {
  const auto report = Proto<v1::Report>(R"pb(
    id: "s-1"
    node: "n1"
    verdict: HEALTHY
    time_unix_us: 1800000000000000
    measurements { category: "C" name: "a, \"b\"" device: "=1+1" value: -0.123456789012 }
    measurements { category: "C" }
  )pb");
  EXPECT_EQ(ReportCsv(report),
            "s-1,n1,2027-01-15T08:00:00Z,healthy,C,\"a, \"\"b\"\"\",'=1+1,,-0.123456789012,\n"
            "s-1,n1,2027-01-15T08:00:00Z,healthy,C,,,,,\n");
}

TEST(ViewPropertyTest, OutsideTextStaysText) {
  std::mt19937 random(6);
  const Strings pieces = {"\"", ",", "\n", "\r",      "\t", " ", "=",
                          "+",  "-", "@",  "\x1b[2J", "é",  "a"};
  for (int round = 0; round < 300; ++round) {
    std::string text;
    for (size_t left = 1 + random() % 5; left > 0; --left) text += pieces[random() % pieces.size()];
    v1::NodeSummary node = Summary("n1", "findings { verdict: UNHEALTHY }");
    v1::Finding& finding = *node.mutable_findings(0);
    v1::Event event;
    for (std::string* field :
         {node.mutable_hardware(), finding.mutable_code(), finding.mutable_device(),
          finding.mutable_message(), finding.mutable_action(), event.mutable_by()}) {
      *field = text;
    }
    *event.add_findings() = finding;
    v1::NodeDetail detail;
    detail.set_hardware(text);
    detail.mutable_drain()->set_state(v1::DrainStatus::DRAINED);
    detail.mutable_drain()->set_reason(text);
    detail.mutable_drain()->add_blockers(text);
    detail.add_mutes()->set_reason(text);
    *detail.add_findings() = finding;

    const std::string shown = NodesText({node}, kTestStart, false) + EventText(event, false) +
                              NodeText(detail, kTestStart, false);
    ASSERT_EQ(shown.find_first_of("\x1b\r"), std::string::npos) << shown;
    for (const auto& [header, row] : {std::pair(+kNodeCsvHeader, NodeCsv(node)),
                                      std::pair(+kEventCsvHeader, EventCsv(event))}) {
      ASSERT_EQ(row.find_first_of("\n\r\x1b"), row.size() - 1) << row;
      ASSERT_THAT(CellsOf(row), testing::SizeIs(CellsOf(header).size())) << row;
      ASSERT_THAT(CellsOf(row), testing::Each(testing::Not(testing::MatchesRegex(" *[-=+@].*"))));
    }
  }
}

}  // namespace
}  // namespace vitals
