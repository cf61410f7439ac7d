#include "common/host_list.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/host_set.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr char kDigits[] = "0123456789";
constexpr size_t kMaxNameBytes = 253;
constexpr size_t kMaxDigits = 18;

struct ByWidthThenValue {
  bool operator()(const std::string& a, const std::string& b) const {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  }
};
using Numbers = std::set<std::string, ByWidthThenValue>;

std::string CompressRanges(const Numbers& numbers) {
  std::vector<std::string> ranges;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const auto first = next;
    auto last = next++;
    for (uint64_t n = std::stoull(*first) + 1;
         next != numbers.end() && *next == absl::StrFormat("%0*d", first->size(), n); ++n) {
      last = next++;
    }
    ranges.push_back(first == last ? *first : absl::StrCat(*first, "-", *last));
  }
  return absl::StrJoin(ranges, ",");
}

}  // namespace

absl::Status ValidateNodeName(absl::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  if (!name.empty() && name.size() <= kMaxNameBytes && name[0] != '.' && name[0] != '-' &&
      std::all_of(name.begin(), name.end(), allowed)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", Excerpt(name, 60),
                   "' is not a node name: use up to 253 letters, digits, '.', '_' and '-'"));
}

absl::StatusOr<std::vector<std::string>> ExpandHostList(absl::string_view list) {
  ASSIGN_OR_RETURN(const HostSet set, HostSet::Parse(list));
  return set.Names();
}

std::string CompressHostList(const std::vector<std::string>& names) {
  // Slurm takes nothing after the last bracket, so only a number that ends a name is folded.
  std::map<std::string, Numbers> by_prefix;
  std::set<std::string> items;
  for (const std::string& name : names) {
    const size_t number = name.find_last_not_of(kDigits) + 1;
    if (number == name.size() || name.size() - number > kMaxDigits) {
      items.insert(name);
    } else {
      by_prefix[name.substr(0, number)].insert(name.substr(number));
    }
  }
  for (const auto& [prefix, numbers] : by_prefix) {
    items.insert(numbers.size() == 1 ? prefix + *numbers.begin()
                                     : absl::StrCat(prefix, "[", CompressRanges(numbers), "]"));
  }
  std::vector<std::string> sorted(items.begin(), items.end());
  std::sort(sorted.begin(), sorted.end(), NaturalLess);
  return absl::StrJoin(sorted, ",");
}

}  // namespace vitals
