#include "checks/nhc/match_strings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <re2/re2.h>

#include <algorithm>

#include "common/host_list.h"
#include "common/host_set.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

bool IsEnclosed(absl::string_view text, char first, char last) {
  return text.size() >= 2 && text.front() == first && text.back() == last;
}

absl::string_view Inside(absl::string_view text) { return text.substr(1, text.size() - 2); }

// RE2 would take GNU's word anchors for plain angle brackets.
std::string FromPosixRegex(absl::string_view regex) {
  return absl::StrReplaceAll(regex, {{"\\\\", "\\\\"}, {"\\<", "\\b"}, {"\\>", "\\b"}});
}

// The length of the bracket expression that `glob` starts with, or zero.
size_t BracketLength(absl::string_view glob) {
  static const LazyRE2 kBracket = {R"(^(\[[!^]?\]?(?:\[:\w+:\]|[^\]])*\]))", RE2::Latin1};
  re2::StringPiece found;
  return RE2::PartialMatch({glob.data(), glob.size()}, *kBracket, &found) ? found.size() : 0;
}

// Takes bash's groups too: @(a|b), ?(a), *(a) and +(a).
absl::StatusOr<std::string> GlobAsRegex(absl::string_view glob) {
  std::string regex = "^";
  std::string groups;  // The sign of each that is open.
  while (!glob.empty()) {
    const char c = glob[0];
    size_t used = 1;
    if (absl::StartsWith(glob, "!(")) return absl::InvalidArgumentError("'!(' has no equal");
    if (absl::StrContains("@?*+", c) && absl::StartsWith(glob.substr(1), "(")) {
      regex += '(';
      groups += c;
      used = 2;
    } else if (!groups.empty() && (c == '|' || c == ')')) {
      regex += c;
      if (c == ')' && groups.back() != '@') regex += groups.back();
      if (c == ')') groups.pop_back();
    } else if (c == '*' || c == '?') {
      regex += c == '*' ? ".*" : ".";
    } else if (const size_t length = c == '[' ? BracketLength(glob) : 0) {
      absl::StrAppend(&regex, "[", glob[1] == '!' ? "^" : glob.substr(1, 1),
                      glob.substr(2, length - 2));
      used = length;
    } else {
      used = c == '\\' && glob.size() > 1 ? 2 : 1;
      regex += glob[used - 1] == '-' ? "-" : RE2::QuoteMeta(std::string(1, glob[used - 1]));
    }
    glob.remove_prefix(used);
  }
  return regex + "$";
}

bool IsGlob(absl::string_view text) {
  return text.find_first_of("*?[(") != absl::string_view::npos;
}

// The items of a {range}, or a plain name. None for a pattern.
std::vector<std::string> ListedItems(absl::string_view target) {
  if (!IsEnclosed(target, '{', '}')) {
    if (IsGlob(target) || IsEnclosed(target, '/', '/')) return {};
    return {std::string(target)};
  }
  std::vector<std::string> items = {""};
  bool in_brackets = false;
  for (const char c : Inside(target)) {
    if (c == '[' || c == ']') in_brackets = c == '[';
    if (c == ',' && !in_brackets) {
      items.emplace_back();
    } else if (!absl::ascii_isspace(c)) {
      items.back() += c;
    }
  }
  return items;
}

// NHC takes a range's ends in either order, and only numbers as wide as the wider end.
std::string AsNhcReadsIt(const std::string& item, std::vector<std::string>* notes) {
  static const LazyRE2 kRange = {R"(([^\[]+)\[(\d{1,9})-(\d{1,9})\]([^\[]*))"};
  std::string prefix;
  std::string from;
  std::string to;
  std::string suffix;
  if (!RE2::FullMatch(item, *kRange, &prefix, &from, &to, &suffix)) {
    if (absl::StrContains(item, '[')) {
      notes->push_back(absl::StrCat("NHC 1.4 could not read ", item, "; now it matches"));
    }
    return item;
  }
  const size_t width = std::max(from.size(), to.size());
  const auto [low, high] = std::minmax({std::stoi(from), std::stoi(to)});
  std::string range = absl::StrFormat("%s[%0*d-%0*d]%s", prefix, width, low, width, high, suffix);
  if (from.size() != to.size()) notes->push_back(absl::StrCat("NHC reads ", item, " as ", range));
  return range;
}

constexpr char kDomainNote[] =
    "it names a domain, so it matches only if Vitals' name for the node has that domain too";

absl::Status ListNodes(const std::vector<std::string>& items, bool short_names, NhcTarget* target) {
  std::vector<std::string> nodes;
  bool has_domain = false;
  for (const std::string& item : items) {
    nodes.push_back(AsNhcReadsIt(item, &target->notes));
    const size_t dot = nodes.back().find('.');
    has_domain = has_domain || dot != std::string::npos;
    if (dot != std::string::npos && short_names) nodes.push_back(nodes.back().substr(0, dot));
  }
  if (has_domain && !short_names) target->notes.emplace_back(kDomainNote);
  target->where.set_nodes(absl::StrJoin(nodes, ","));
  ASSIGN_OR_RETURN(const HostSet names, HostSet::Parse(target->where.nodes()));
  target->names = names.size();
  return names.size() == 0 ? absl::InvalidArgumentError("it lists no node") : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ConvertMatch(absl::string_view match) {
  const char* negation = absl::ConsumePrefix(&match, "!") ? "!" : "";
  if (IsEnclosed(match, '/', '/')) return negation + FromPosixRegex(match);
  if (IsEnclosed(match, '{', '}')) {
    return absl::InvalidArgumentError(
        absl::StrCat("write the range ", Excerpt(match), " as a /regular expression/"));
  }
  static const LazyRE2 kGroup = {R"([@?*+!]\(.*\))", RE2::Latin1};
  if (!RE2::PartialMatch(std::string(match), *kGroup)) return absl::StrCat(negation, match);
  ASSIGN_OR_RETURN(const std::string regex, GlobAsRegex(match));
  return absl::StrCat(negation, "/", regex, "/");
}

absl::StatusOr<NhcTarget> ConvertTarget(absl::string_view target, bool short_names) {
  NhcTarget result;
  if (absl::ConsumePrefix(&target, "!")) result.where.set_invert(true);
  if (const std::vector<std::string> items = ListedItems(target); !items.empty()) {
    if (!IsEnclosed(target, '{', '}')) RETURN_IF_ERROR(ValidateNodeName(target));
    RETURN_IF_ERROR(ListNodes(items, short_names, &result));
    return result;
  }
  std::string regex;
  if (IsEnclosed(target, '/', '/')) {
    regex = FromPosixRegex(Inside(target));
  } else {
    static const LazyRE2 kHostGlob = {R"([-\w.*?\[\]!^:@+()|]+)"};
    if (!RE2::FullMatch(std::string(target), *kHostGlob)) {
      return absl::InvalidArgumentError("it is no glob for host names");
    }
    ASSIGN_OR_RETURN(regex, GlobAsRegex(target));
    static const LazyRE2 kLikeRange = {R"(\[\d*(\d\d-\d|\d-\d\d)[-,\d]*\])"};
    if (RE2::PartialMatch(std::string(target), *kLikeRange)) {
      return absl::InvalidArgumentError(
          "without braces, NHC takes the brackets for one character; write {name[01-20]}");
    }
  }
  if (const RE2 compiled(regex, RE2::Quiet); !compiled.ok()) {
    return absl::InvalidArgumentError(compiled.error());
  }
  if (absl::StrContains(regex, "\\.")) result.notes.emplace_back(kDomainNote);
  result.where.set_pattern(regex);
  return result;
}

std::vector<std::string> TargetDomains(absl::string_view target) {
  std::vector<std::string> domains;
  for (const std::string& item : ListedItems(absl::StripPrefix(target, "!"))) {
    if (absl::StrContains(item, '.')) domains.push_back(item.substr(item.find('.')));
  }
  return domains;
}

}  // namespace vitals
