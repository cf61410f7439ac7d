#include "common/table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>
#include <utf8.h>

#include <algorithm>
#include <cstdlib>

#include "common/text.h"

namespace vitals {
namespace {

// A longer cell sticks out. Otherwise one such cell would be paid for in every row.
constexpr size_t kWidestColumn = 120;

size_t ShownWidth(const std::string& text) {
  return utf8::unchecked::distance(text.begin(), text.end());
}

}  // namespace

bool WantsColour(int fd) {
  return isatty(fd) == 1 && absl::NullSafeStringView(std::getenv("NO_COLOR")).empty() &&
         absl::NullSafeStringView(std::getenv("TERM")) != "dumb";
}

std::string Paint(absl::string_view text, Colour colour, bool enabled) {
  static constexpr const char* kEscapes[] = {"", "1", "2", "32", "33", "1;31", "35"};
  if (!enabled || colour == Colour::kPlain || text.empty()) return Printable(text);
  return absl::StrCat("\x1b[", kEscapes[static_cast<int>(colour)], "m", Printable(text), "\x1b[0m");
}

void Table::AddHeader(const std::vector<std::string>& titles) {
  std::vector<Cell> cells;
  cells.reserve(titles.size());
  for (const std::string& title : titles) cells.emplace_back(title, Colour::kDim);
  AddRow(std::move(cells));
}

void Table::AddRow(std::vector<Cell> cells) {
  for (Cell& cell : cells) cell.text = Printable(cell.text);
  rows_.push_back(std::move(cells));
}

std::string Table::Render(bool colour, int indent) const {
  std::vector<size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(ShownWidth(row[i].text), kWidestColumn));
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent, ' ');
    for (size_t i = 0; i < row.size(); ++i) {
      line += Paint(row[i].text, row[i].colour, colour);
      if (i + 1 < row.size() && widths[i] > 0)
        line.append(widths[i] - std::min(ShownWidth(row[i].text), widths[i]) + 2, ' ');
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

}  // namespace vitals
