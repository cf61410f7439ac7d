#include "common/text.h"

#include <random>

#include "common/table.h"
#include "common/units.h"
#include "tests/support/support.h"

namespace vitals {
namespace {

TEST(TextTest, TerminalEscapesStayText) {
  EXPECT_EQ(Printable("a\x1b[2J\n\xc2\x9b é"), "a\\x1b[2J\\x0a\\x9b é");
  Table table;
  table.AddRow({"é\x1b", "x"});
  table.AddRow({"longer", "y"});
  EXPECT_EQ(table.Render(/*colour=*/false), "é\\x1b   x\nlonger  y\n");
}

TEST(TextTest, OneLongCellDoesNotWidenEveryRow) {
  Table table;
  table.AddRow({std::string(5000, 'a'), "x"});
  table.AddRow({"b", "y"});
  EXPECT_EQ(table.Render(/*colour=*/false),
            std::string(5000, 'a') + "  x\nb" + std::string(121, ' ') + "y\n");
}

TEST(TextTest, AnyBytesFitInAProtoString) {
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 12, 0);
    for (char& byte : bytes) byte = static_cast<char>(random() % 3 ? random() | 0x80 : random());
    v1::Finding finding;
    finding.set_message(ValidUtf8(bytes));
    finding.set_action(Excerpt(bytes, 5));
    ASSERT_TRUE(finding.ParseFromString(finding.SerializeAsString()));
  }
}

TEST(TextTest, NumbersSortByValue) {
  EXPECT_TRUE(NaturalLess("gpu2", "gpu10"));
  EXPECT_FALSE(NaturalLess("gpu10", "gpu2"));
  EXPECT_NE(NaturalLess("n01", "n1"), NaturalLess("n1", "n01"));
}

TEST(UnitsTest, ReadsDurations) {
  EXPECT_EQ(*ParseDuration("500ms"), absl::Milliseconds(500));
  EXPECT_EQ(*ParseDuration("1D12h"), absl::Hours(36));
  EXPECT_EQ(DurationText(absl::Hours(48)), "2d");
  for (const char* bad : {"", "10", "-1s", "inf", "nand", "5 weeks", "99999999d"}) {
    EXPECT_FALSE(ParseDuration(bad).ok()) << bad;
  }
}

TEST(UnitsTest, ReadsSizes) {
  EXPECT_EQ(*ParseSize("64MiB"), 64U << 20);
  EXPECT_EQ(*ParseSize("1.5 kb"), 1500U);
  EXPECT_EQ(*ParseSize("2G"), 2U << 30);
  EXPECT_EQ(FormatSize(3U << 20), "3MiB");
  for (const char* bad : {"", "MiB", "-1", "1 lb", "99999999PiB"}) {
    EXPECT_FALSE(ParseSize(bad).ok()) << bad;
  }
}

TEST(UnitsTest, ReadsATimeOrAnAge) {
  const absl::Time now = absl::FromUnixSeconds(10000);
  EXPECT_EQ(*ParseTimeOrAge("1h", now), absl::FromUnixSeconds(6400));
  EXPECT_EQ(FormatUtc(*ParseTimeOrAge("2027-01-04T19:00:00+01:00", now)), "2027-01-04T18:00:00Z");
  EXPECT_EQ(*ParseTimeOrAge("36500d", now), absl::UnixEpoch());
  for (const char* bad : {"yesterday", "infinite-future", "999999999-01-04T19:00:00Z"}) {
    EXPECT_FALSE(ParseTimeOrAge(bad, now).ok()) << bad;
  }
}

}  // namespace
}  // namespace vitals
