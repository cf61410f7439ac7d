#include "common/units.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <array>
#include <cmath>
#include <ctime>

#include "common/text.h"
#include "common/time_range.h"

namespace vitals {
namespace {

constexpr std::array<const char*, 6> kBinaryUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
constexpr absl::Duration kDay = absl::Hours(24);

}  // namespace

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  absl::string_view rest = lower;
  double days = 0;
  bool ok = !rest.empty() && !absl::StrContains(rest, '-');
  if (const size_t d = rest.find('d'); d != absl::string_view::npos) {
    ok = ok && absl::SimpleAtod(rest.substr(0, d), &days) && std::isfinite(days);
    rest.remove_prefix(d + 1);
  }
  absl::Duration duration;
  ok = ok && (rest.empty() || absl::ParseDuration(rest, &duration));
  if (ok) duration += days * kDay;
  if (ok && duration <= 36500 * kDay) return duration;
  return absl::InvalidArgumentError(
      absl::StrCat("'", Excerpt(text), "' is not a duration such as 500ms, 10s, 2h or 7d"));
}

std::string DurationText(absl::Duration duration) {
  if (duration >= kDay && duration % kDay == absl::ZeroDuration()) {
    return absl::StrCat(duration / kDay, "d");
  }
  return absl::FormatDuration(duration);
}

std::string FormatAge(absl::Duration duration) {
  const int64_t seconds = std::max<int64_t>(0, absl::ToInt64Seconds(duration));
  if (seconds < 120) return absl::StrCat(seconds, "s");
  if (seconds < 2 * 3600) return absl::StrCat(seconds / 60, "m");
  if (seconds < 2 * 86400) return absl::StrCat(seconds / 3600, "h");
  return absl::StrCat(seconds / 86400, "d");
}

absl::StatusOr<uint64_t> ParseSize(absl::string_view text) {
  const size_t split = std::min(text.find_first_not_of("0123456789. "), text.size());
  const std::string unit = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text.substr(split)));
  double factor = unit.empty() || unit == "b" ? 1 : 0;
  for (int power = 1; power < static_cast<int>(kBinaryUnits.size()); ++power) {
    const std::string letter(1, absl::ascii_tolower(kBinaryUnits[power][0]));
    if (unit == letter || unit == letter + "ib") factor = std::pow(1024.0, power);
    if (unit == letter + "b") factor = std::pow(1000.0, power);
  }
  double number = 0;
  if (factor > 0 && absl::SimpleAtod(text.substr(0, split), &number) && number * factor < 0x1p63) {
    return static_cast<uint64_t>(std::llround(number * factor));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", Excerpt(text), "' is not a size such as 64MiB or 2GB"));
}

std::string FormatSize(uint64_t bytes) {
  size_t unit = 0;
  for (; bytes > 0 && bytes % 1024 == 0 && unit + 1 < kBinaryUnits.size(); ++unit) bytes /= 1024;
  return absl::StrCat(bytes, kBinaryUnits[unit]);
}

std::string FormatRoughSize(uint64_t bytes) {
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kBinaryUnits.size(); ++unit) value /= 1024;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, value, kBinaryUnits[unit]);
}

std::string FormatUtc(absl::Time time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixMicros(absl::ToUnixMicros(time)),
                          absl::UTCTimeZone());
}

absl::StatusOr<absl::Time> ParseTimeOrAge(absl::string_view text, absl::Time now) {
  if (const auto age = ParseDuration(text); age.ok()) {
    return std::max(now - *age, absl::UnixEpoch());
  }
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) && InTimeRange(time)) return time;
  return absl::InvalidArgumentError(
      absl::StrCat("'", Excerpt(text),
                   "' is neither a duration such as 2h nor a time such as 2027-01-04T18:00:00Z"));
}

absl::Duration BootClock() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return absl::DurationFromTimespec(now);
}

}  // namespace vitals
