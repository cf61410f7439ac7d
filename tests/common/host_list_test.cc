#include "common/host_list.h"

#include <absl/strings/str_format.h>

#include <random>
#include <set>

#include "common/host_set.h"
#include "tests/support/support.h"

namespace vitals {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(HostListTest, ExpandsAsSlurmDoes) {
  EXPECT_THAT(*ExpandHostList("gpu[008-010,070], login1\r\nr[1-2]n[1-2]"),
              ElementsAre("gpu008", "gpu009", "gpu010", "gpu070", "login1", "r1n1", "r1n2", "r2n1",
                          "r2n2"));
}

TEST(HostListTest, CompressesRunsAndKeepsWidths) {
  EXPECT_EQ(CompressHostList({"n10", "n9", "n011", "n8", "head", "n9"}), "head,n[8-10,011]");
}

TEST(HostListTest, NamesWhatIsWrong) {
  EXPECT_THAT(ExpandHostList("n[3-1]").status().message(), HasSubstr("'3-1' is not a range"));
  EXPECT_THAT(ExpandHostList("n[1").status().message(), HasSubstr("not closed"));
  EXPECT_THAT(ExpandHostList("n;reboot").status().message(), HasSubstr("not a node name"));
  EXPECT_THAT(ExpandHostList("n[0-99999999999]").status().message(), HasSubstr("more than"));
  EXPECT_THAT(ExpandHostList("a[1-2000]b[1-2000]").status().message(), HasSubstr("more than"));
}

TEST(HostListTest, AnySetSurvivesCompression) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::set<std::string> names;
    for (size_t i = random() % 40; i > 0; --i) {
      std::string name = "n";
      for (size_t j = random() % 4; j > 0; --j) name += "0019-x"[random() % 6];
      names.insert(name);
    }
    const std::string list = CompressHostList({names.begin(), names.end()});
    EXPECT_THAT(*ExpandHostList(list), testing::UnorderedElementsAreArray(names)) << list;
  }
}

TEST(HostSetTest, ContainsExactlyWhatItExpandsTo) {
  for (const char* list : {"n[8-11,007,05-06]", "n[1-12][0-1]", "n1,n[0-2]0[1-2]", "[1-10]n"}) {
    const HostSet set = HostSet::Parse(list).value();
    const std::vector<std::string> names = set.Names();
    EXPECT_EQ(set.size(), names.size());
    for (int number = 0; number < 300; ++number) {
      for (const int width : {1, 2, 3}) {
        const std::string digits = absl::StrFormat("%0*d", width, number);
        for (const std::string& name : {"n" + digits, digits + "n"}) {
          EXPECT_EQ(set.Contains(name), std::ranges::contains(names, name)) << list << " " << name;
        }
      }
    }
  }
}

TEST(HostSetTest, LongestNameDecidesWhetherAllAreValid) {
  EXPECT_OK(HostSet::Parse(std::string(250, 'n') + "[1-999]"));
  EXPECT_FALSE(HostSet::Parse(std::string(250, 'n') + "[1-1000]").ok());
}

}  // namespace
}  // namespace vitals
