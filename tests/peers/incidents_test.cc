#include "collector/view/incidents.h"

#include <absl/strings/str_cat.h>

#include "collector/view/nodes.h"
#include "tests/support/support.h"

namespace vitals {
namespace {

TEST(IncidentTest, BurstIsOneIncidentAndStragglersAreLeftOut) {
  std::vector<v1::NodeSummary> nodes;
  const auto add = [&](const char* code, int minute) {
    v1::NodeSummary& node = nodes.emplace_back();
    node.set_node(absl::StrCat("n", nodes.size()));
    node.set_verdict(v1::DEGRADED);
    auto finding = Proto<v1::Finding>(R"pb(verdict: DEGRADED message: "=down\033")pb");
    finding.set_code(code);
    finding.set_since_unix_us(int64_t{60000000} * minute);
    *node.add_findings() = finding;
    *node.add_findings() = finding;
  };
  for (const int minute : {10, 100, 101, 103, 105, 108, 111, 112, 200}) add("ib-port-down", minute);
  for (const int minute : {100, 100, 100, 100, 100}) add("xid-79", minute);
  nodes.back().set_away("maintenance");

  const std::vector<v1::Incident> incidents = FindIncidents(nodes);
  ASSERT_EQ(incidents.size(), 1);
  const absl::Time now = absl::FromUnixSeconds(7800);
  EXPECT_THAT(NodesText(nodes, now, false),
              testing::HasSubstr(
                  "incident  ib-port-down  7 nodes  n[2-8]\n  began 30m ago, all within 12m"));
  EXPECT_THAT(IncidentsInFull(incidents, now, false), testing::Not(testing::HasSubstr("\033")));
  EXPECT_THAT(IncidentCsv(incidents[0]), testing::Not(testing::HasSubstr(",=down")));
}

}  // namespace
}  // namespace vitals
