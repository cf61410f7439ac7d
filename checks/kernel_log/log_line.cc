// Scanned by hand, since a storm brings millions of lines.
#include "checks/kernel_log/log_line.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <string>

#include "common/time_range.h"

namespace vitals {
namespace {

using Prefix = LogLine::Prefix;

// A priority is the facility times this, plus the level. The kernel's facility is 0, which
// /dev/kmsg does not let a program claim.
constexpr uint64_t kLogLevels = 8;

// In `shape`, 9 is a digit, _ a digit or a space, and A a letter.
bool HasShape(absl::string_view text, absl::string_view shape) {
  if (text.size() < shape.size()) return false;
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool digit = absl::ascii_isdigit(text[i]);
    const bool fits = shape[i] == '9'   ? digit
                      : shape[i] == '_' ? digit || text[i] == ' '
                      : shape[i] == 'A' ? absl::ascii_isalpha(text[i])
                                        : text[i] == shape[i];
    if (!fits) return false;
  }
  return true;
}

// Takes the text up to the first space at or after `from`, and drops the spaces that follow.
absl::string_view TakeWord(absl::string_view* text, size_t from = 0) {
  const absl::string_view word = text->substr(0, text->find(' ', from));
  *text = absl::StripLeadingAsciiWhitespace(text->substr(word.size()));
  return word;
}

bool TakeField(absl::string_view* text, char end, uint64_t* value) {
  const size_t size = text->substr(0, 21).find(end);
  if (size == absl::string_view::npos || !absl::SimpleAtoi(text->substr(0, size), value)) {
    return false;
  }
  text->remove_prefix(size + 1);
  return true;
}

// "6,3964,206764307,-;"
bool TakeRecordHeader(absl::string_view text, LogLine* line) {
  uint64_t priority = 0;
  uint64_t sequence = 0;
  if (!HasShape(text, "9") || !TakeField(&text, ',', &priority) ||
      !TakeField(&text, ',', &sequence) || !TakeField(&text, ',', &line->uptime_us) ||
      !absl::StrContains(text, ';')) {
    return false;
  }
  line->prefix = Prefix::kCertain;
  line->from_kernel = priority < kLogLevels;
  line->sequence = sequence;
  line->message = text.substr(text.find(';') + 1);
  return true;
}

// "<4>" of `dmesg --raw`, or "kern  :warn  : " of `dmesg --decode`.
void TakeFacility(LogLine* line) {
  absl::string_view text = line->message;
  uint64_t priority = 0;
  if (absl::ConsumePrefix(&text, "<") && TakeField(&text, '>', &priority)) {
    line->from_kernel = priority < kLogLevels;
    line->prefix = Prefix::kLoose;  // Every kind of syslog starts so, whatever follows.
  } else if (HasShape(text, "AAA") && text.size() > 15 && text[6] == ':' &&
             HasShape(text.substr(7), "AAA") && text.substr(13, 2) == ": ") {
    line->from_kernel = absl::StartsWith(text, "kern  ");
    line->prefix = Prefix::kCertain;
    text.remove_prefix(15);
  } else {
    return;
  }
  line->message = text;
}

// "1 2027-01-05T17:10:43Z gpu017 kernel - - - ", which follows the facility in RFC 5424.
bool TakeSyslogHeader(LogLine* line) {
  absl::string_view text = line->message;
  if (line->prefix == Prefix::kNone || !HasShape(text, "1 9999-99-99T")) return false;
  TakeWord(&text);
  line->time = TakeWord(&text);
  const absl::string_view host = TakeWord(&text);
  const absl::string_view program = TakeWord(&text);
  TakeWord(&text);
  TakeWord(&text);
  const size_t data_end = absl::StartsWith(text, "[") ? text.find("] ") : 0;
  TakeWord(&text, std::min(data_end, text.size()));
  line->prefix = Prefix::kCertain;
  line->from_kernel = line->from_kernel && (program == "kernel" || program == "kernel:");
  if (host != "-") line->host = host;
  line->message = text;
  absl::ConsumePrefix(&line->message, "\xef\xbb\xbf");
  return true;
}

// "kern: warning: [2027-01-05T17:10:43.1Z]: ", as Talos prints the ring.
bool TakeTalosHeader(LogLine* line) {
  absl::string_view text = line->message;
  const size_t open = text.substr(0, 80).find(": [");
  if (open == absl::string_view::npos || !HasShape(text.substr(open + 3), "9999-99-99T")) {
    return false;
  }
  absl::string_view facility = TakeWord(&text);
  absl::string_view host;
  if (absl::c_count(line->message.substr(0, open), ':') > 1) {
    host = absl::StripSuffix(std::exchange(facility, TakeWord(&text)), ":");
  }
  TakeWord(&text);
  absl::string_view time = TakeWord(&text);
  if (!absl::ConsumePrefix(&time, "[") || !absl::ConsumeSuffix(&time, "]:")) return false;
  *line = {.prefix = Prefix::kCertain,
           .from_kernel = facility == "kern:",
           .host = host,
           .time = time,
           .message = text};
  return true;
}

// "[6781741.548779] ", "[Sun Feb 23 16:24:18 2025] ", "[  +0.000012] " and "[ T1234] ".
void TakeBrackets(LogLine* line) {
  while (absl::StartsWith(line->message, "[")) {
    const size_t end = line->message.substr(0, 64).find(']');
    if (end == absl::string_view::npos) return;
    const absl::string_view inside = line->message.substr(1, end - 1);
    if (absl::c_none_of(inside, absl::ascii_isdigit)) return;
    const bool dated = HasShape(inside, "AAA AAA _9 99:99:99 9999");
    const bool seconds = inside.size() > 7 &&
                         HasShape(inside.substr(inside.size() - 7), ".999999") &&
                         !absl::StrContains(inside, ':');
    if (dated && line->time.empty()) line->time = inside.substr(4, 20);
    line->prefix = std::max(line->prefix, dated || seconds ? Prefix::kCertain : Prefix::kLoose);
    line->message = absl::StripLeadingAsciiWhitespace(line->message.substr(end + 1));
  }
}

bool IsHostName(absl::string_view word) {
  return !word.empty() && word.size() < 256 &&
         absl::c_all_of(
             word,
             [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_'; });
}

// "gpu017 kernel: " or "gpu017 sshd[12]: ". With `certain`, the line is known to have such a part.
void TakeHostAndTag(bool certain, LogLine* line) {
  absl::string_view text = line->message;
  absl::string_view host;
  absl::string_view tag = TakeWord(&text);
  if (IsHostName(tag)) host = std::exchange(tag, TakeWord(&text));
  if (absl::StartsWith(tag, "kern.")) tag = TakeWord(&text);
  const bool kernel = tag == "kernel:";
  if (!kernel && !certain && !(absl::EndsWith(tag, "]:") && !host.empty())) return;
  if (kernel || (!line->time.empty() && absl::EndsWith(tag, ":"))) line->prefix = Prefix::kCertain;
  line->from_kernel = line->from_kernel && kernel;
  if (kernel && !host.empty()) line->host = host;
  line->message = text;
}

// "gpu017: ", as pdsh and clush put before each line of dmesg.
void TakeShellLabel(LogLine* line) {
  absl::string_view text = line->message;
  absl::string_view label = TakeWord(&text);
  if (absl::ConsumeSuffix(&label, ":") && label != "kernel" && IsHostName(label) &&
      (HasShape(text, "[_") || HasShape(text, "[AAA AAA "))) {
    line->host = label;
    line->message = text;
  }
}

}  // namespace

LogLine ParseLogLine(absl::string_view text) {
  LogLine line;
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  line.indented = !text.empty() && absl::ascii_isblank(text[0]);
  line.message = absl::StripAsciiWhitespace(text);
  if (TakeRecordHeader(line.message, &line)) return line;
  if (!line.indented && !absl::StartsWith(line.message, "[") && TakeTalosHeader(&line)) return line;
  TakeShellLabel(&line);
  TakeFacility(&line);
  if (TakeSyslogHeader(&line)) {
    TakeBrackets(&line);
    return line;
  }
  const bool syslog = HasShape(line.message, "AAA _9 99:99:99");
  if (syslog || HasShape(line.message, "AAA 9 99:99:99")) {
    line.time = TakeWord(&line.message, 14);
  } else if (HasShape(line.message, "9999-99-99T99:99:99")) {
    const bool dmesg = HasShape(line.message.substr(19), ",999999");
    line.prefix = std::max(line.prefix, dmesg ? Prefix::kCertain : Prefix::kLoose);
    line.time = TakeWord(&line.message);
  } else if (HasShape(line.message, "AAA 9999-99-99 99:99:99 ")) {
    line.time = TakeWord(&line.message, 24).substr(4, 19);
  }
  TakeBrackets(&line);
  TakeHostAndTag(syslog, &line);
  TakeBrackets(&line);
  return line;
}

std::optional<absl::Time> ParseLogTime(absl::string_view time, absl::Time now) {
  const std::string text = absl::StrReplaceAll(time, {{",", "."}});
  absl::Time parsed;
  for (const char* format : {"%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%d %H:%M:%S",
                             "%b %d %H:%M:%S %Y"}) {
    if (absl::ParseTime(format, text, &parsed, nullptr) && InTimeRange(parsed)) return parsed;
  }
  const absl::Time latest = now + absl::Hours(24);  // The writer's zone may be ahead.
  const int64_t this_year = absl::ToCivilYear(latest, absl::UTCTimeZone()).year();
  for (int64_t year = this_year; year >= this_year - 4; --year) {
    if (absl::ParseTime("%Y %b %d %H:%M:%E*S", absl::StrCat(year, " ", text), &parsed, nullptr) &&
        parsed <= latest && InTimeRange(parsed)) {
      return parsed;
    }
  }
  return std::nullopt;
}

}  // namespace vitals
