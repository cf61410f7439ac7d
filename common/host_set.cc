#include "common/host_set.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <bitset>

#include "common/host_list.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr size_t kMostRangeDigits = 18;
constexpr size_t kNamePositions = 256;

absl::Status TooManyNames() {
  return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxHostListNames, " names"));
}

bool ParseDigits(absl::string_view text, uint64_t* value) {
  return text.size() <= kMostRangeDigits && std::ranges::all_of(text, absl::ascii_isdigit) &&
         absl::SimpleAtoi(text, value);
}

void AppendPadded(uint64_t number, size_t width, std::string* text) {
  const absl::AlphaNum digits(number);
  text->append(width - std::min(width, digits.size()), '0').append(digits.data(), digits.size());
}

}  // namespace

absl::StatusOr<HostSet::Range> HostSet::ParseRange(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const size_t dash = text.find('-');
  const absl::string_view first = text.substr(0, dash);
  const absl::string_view last = dash == absl::string_view::npos ? first : text.substr(dash + 1);
  Range range = {.width = first.size()};
  if (ParseDigits(first, &range.low) && ParseDigits(last, &range.high) && range.low <= range.high) {
    return range;
  }
  return absl::InvalidArgumentError(absl::StrCat("'", Excerpt(text), "' is not a range"));
}

absl::Status HostSet::TakeItem(absl::string_view* list) {
  Item& item = items_.emplace_back();
  std::string longest;  // If this is a valid name, all are.
  size_t names = 1;
  while (longest.size() < kNamePositions) {
    Part& part = item.emplace_back(std::string(list->substr(0, list->find_first_of("[, \t\r\n"))));
    list->remove_prefix(part.literal.size());
    longest += part.literal;
    if (!absl::ConsumePrefix(list, "[")) break;
    const size_t close = list->find(']');
    if (close == absl::string_view::npos) return absl::InvalidArgumentError("'[' is not closed");
    size_t numbers = 0;
    std::string widest;
    for (const absl::string_view text : absl::StrSplit(list->substr(0, close), ',')) {
      ASSIGN_OR_RETURN(const Range range, ParseRange(text));
      numbers += range.high - range.low + 1;
      if (numbers > kMaxHostListNames / names) return TooManyNames();
      part.ranges.push_back(range);
      std::string last;
      AppendPadded(range.high, range.width, &last);
      if (last.size() > widest.size()) widest = std::move(last);
    }
    list->remove_prefix(close + 1);
    names *= numbers;
    longest += widest;
  }
  size_ += names;
  if (size_ > kMaxHostListNames) return TooManyNames();
  RETURN_IF_ERROR(ValidateNodeName(longest));
  if (item.size() == 1) {
    plain_.insert(std::move(longest));
  } else {
    folded_.push_back(items_.size() - 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<HostSet> HostSet::Parse(absl::string_view list) {
  HostSet set;
  for (absl::string_view rest = list; !rest.empty();) {
    if (rest[0] == ',' || absl::ascii_isspace(rest[0])) {
      rest.remove_prefix(1);
    } else if (const absl::Status status = set.TakeItem(&rest); !status.ok()) {
      return Annotate(status, absl::StrCat("host list '", Excerpt(list, 60), "'"));
    }
  }
  return set;
}

// Where one number ends need not show, as in "n[1-20][1-20]", so every place is kept.
bool HostSet::Matches(const Item& item, absl::string_view name) {
  if (name.size() >= kNamePositions || !absl::StartsWith(name, item[0].literal)) return false;
  std::bitset<kNamePositions> reached = 1;
  for (const Part& part : item) {
    std::bitset<kNamePositions> next;
    for (size_t at = 0; at <= name.size(); ++at) {
      absl::string_view rest = name.substr(at);
      if (!reached[at] || !absl::ConsumePrefix(&rest, part.literal)) continue;
      if (part.ranges.empty() && rest.empty()) return true;
      uint64_t number = 0;
      for (size_t width = 1; width <= rest.size() && ParseDigits(rest.substr(0, width), &number);
           ++width) {
        const bool padded = width > 1 && rest[0] == '0';
        if (std::ranges::any_of(part.ranges, [&](const Range& range) {
              return range.low <= number && number <= range.high &&
                     (padded ? range.width == width : range.width <= width);
            })) {
          next.set(name.size() - rest.size() + width);
        }
      }
    }
    reached = next;
  }
  return false;
}

bool HostSet::Contains(absl::string_view name) const {
  return plain_.contains(name) ||
         std::ranges::any_of(folded_, [&](size_t i) { return Matches(items_[i], name); });
}

std::vector<std::string> HostSet::Names() const {
  std::vector<std::string> names;
  names.reserve(size_);
  std::string name;
  const auto expand = [&](this const auto& self, Item::const_iterator part) -> void {
    name += part->literal;
    if (part->ranges.empty()) return names.push_back(name);
    const size_t start = name.size();
    for (const Range& range : part->ranges) {
      for (uint64_t number = range.low; number <= range.high; ++number) {
        name.resize(start);
        AppendPadded(number, range.width, &name);
        self(part + 1);
      }
    }
  };
  for (const Item& item : items_) {
    name.clear();
    expand(item.begin());
  }
  return names;
}

}  // namespace vitals
