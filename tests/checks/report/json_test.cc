#include "checks/report/json.h"

#include "tests/support/support.h"

namespace vitals {
namespace {

TEST(JsonTest, NumbersAreNumbersAndUnreportedIsAbsent) {
  const auto report = Proto<v1::Report>(R"pb(
    node: "n1"
    time_unix_us: 1799085600000000
    verdict: HEALTHY
    gpus {
      index: 0
      memory_total_bytes: 85520809984
      memory_used_bytes: 0
      pids {}
    }
  )pb");
  const std::string json =
      R"({"node":"n1","time":"2027-01-04T18:00:00Z","verdict":"healthy","gpus":[{"index":0,)"
      R"("memory_total_bytes":85520809984,"memory_used_bytes":0,"pids":[]}],"checks":[],)"
      R"("measurements":[],"findings":[]})";
  EXPECT_EQ(ToJson(report), json);
  v1::Report read;
  ASSERT_OK(FromJson(json, &read));
  EXPECT_EQ(read.SerializeAsString(), report.SerializeAsString());
}

TEST(JsonTest, OutsideTextStaysText) {
  EXPECT_EQ(JsonString("\"\\\n\x1b\xc2\x9b\xff"), "\"\\\"\\\\\\u000a\\u001b\\u009b\xef\xbf\xbd\"");
}

TEST(JsonTest, WrongValueIsNamedByItsPath) {
  v1::Report report;
  EXPECT_THAT(FromJson(R"({"measurements":[{},{"value":"fast"}]})", &report).message(),
              testing::HasSubstr("measurements[1].value: "));
  EXPECT_THAT(FromJson(R"({"node":)", &report).message(), testing::HasSubstr("not JSON"));
}

TEST(JsonTest, DeepNestingIsAnErrorAndNoCrash) {
  v1::Report report;
  const std::string deep = std::string(200000, '[') + std::string(200000, ']');
  EXPECT_FALSE(FromJson(R"({"gpus":)" + deep + "}", &report).ok());
}

TEST(JsonTest, CharactersThatReorderALineAreEscaped) {
  EXPECT_EQ(JsonString("a\u202e\u2028\u20ac"), "\"a\\u202e\\u2028\u20ac\"");
}

}  // namespace
}  // namespace vitals
