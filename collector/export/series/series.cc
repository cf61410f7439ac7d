#include "collector/export/series/series.h"

#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <sys/mman.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/text.h"

namespace vitals::telemetry {
namespace {

constexpr size_t kMaxLabelBytes = 256;
// The longest number, and a line's punctuation with the name of `node`.
constexpr size_t kLineOverhead = 24 + 12;

char* Put(absl::string_view text, char* out) { return std::copy(text.begin(), text.end(), out); }

char* PutValue(double value, char* out) {
  if (std::isnan(value)) return Put("NaN", out);
  if (std::isinf(value)) return Put(value > 0 ? "+Inf" : "-Inf", out);
  const bool whole = std::abs(value) < 0x1p53 && static_cast<int64_t>(value) == value;
  return whole ? std::to_chars(out, out + kLineOverhead, static_cast<int64_t>(value)).ptr
               : std::to_chars(out, out + kLineOverhead, value).ptr;
}

// A node's name never needs escaping.
char* PutLine(absl::string_view name, const Sample& sample, char* out) {
  const std::string& labels = sample.series->text;
  out = Put(name, out);
  if (!sample.node.empty()) {
    out = Put(sample.node, Put("{node=\"", out));
    *out++ = '"';
  }
  if (!labels.empty()) {
    *out++ = sample.node.empty() ? '{' : ',';
    out = Put(labels, out);
  }
  if (!sample.node.empty() || !labels.empty()) *out++ = '}';
  *out++ = ' ';
  out = PutValue(sample.value, out);
  *out++ = '\n';
  return out;
}

// Faulting a large fleet's text in by small pages takes longer than writing it.
void PreferHugePages(char* start, size_t size) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void* aligned = start;
  if (std::align(kHugePage, kHugePage, aligned, size))
    madvise(aligned, size - size % kHugePage, MADV_HUGEPAGE);
}

std::string FullName(const Family& family) { return absl::StrCat(kMetricPrefix, family.name); }

std::string Heading(const Family& family) {
  const std::string name = FullName(family);
  return absl::StrCat("# HELP ", name, " ", family.help, "\n# TYPE ", name,
                      name.ends_with("_total") ? " counter\n" : " gauge\n");
}

}  // namespace

std::string LabelValue(absl::string_view value) {
  return ValidUtf8(value.substr(0, kMaxLabelBytes));
}

const std::shared_ptr<const Series>& SeriesPool::Get(const Family& family, Labels labels) {
  key_ = family.name;
  for (const auto& [name, value] : labels) {
    // No text in a record holds this byte, which is not UTF-8.
    if (!value.empty()) absl::StrAppend(&key_, "\xff", name, "=", value);
  }
  std::shared_ptr<const Series>& known = known_[key_];
  if (known) return known;

  auto series = std::make_shared<Series>();
  series->family = &family;
  for (const auto& [name, value] : labels) {
    if (value.empty()) continue;
    std::string shown = LabelValue(value);
    absl::StrAppend(&series->text, series->text.empty() ? "" : ",", name, "=\"",
                    absl::StrReplaceAll(shown, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
                    "\"");
    series->labels.emplace_back(name, std::move(shown));
  }
  series->id = absl::HashOf(&family, series->text);
  known = std::move(series);
  return known;
}

void Samples::Add(const Sample& sample) {
  const auto [place, is_new] = places_.try_emplace(sample.series->family, by_family_.size());
  if (is_new) by_family_.emplace_back();
  by_family_[place->second].push_back(sample);
}

std::string Samples::Text() const {
  size_t most = 0;
  for (const std::deque<Sample>& samples : by_family_) {
    const Family& family = *samples.front().series->family;
    most += Heading(family).size() + samples.size() * (FullName(family).size() + kLineOverhead);
    for (const Sample& sample : samples) most += sample.node.size() + sample.series->text.size();
  }
  std::string text;
  text.resize_and_overwrite(most, [&](char* start, size_t) {
    PreferHugePages(start, most);
    char* out = start;
    for (const std::deque<Sample>& samples : by_family_) {
      const Family& family = *samples.front().series->family;
      const std::string name = FullName(family);
      out = Put(Heading(family), out);
      for (const Sample& sample : samples) out = PutLine(name, sample, out);
    }
    return out - start;
  });
  return text;
}

}  // namespace vitals::telemetry
