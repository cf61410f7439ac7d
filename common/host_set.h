// A host list that is not expanded, and so costs no more than its text.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>
#include <vector>

namespace vitals {

class HostSet {
 public:
  // Takes what ExpandHostList takes.
  static absl::StatusOr<HostSet> Parse(absl::string_view list);

  size_t size() const { return size_; }  // Repeats count.
  bool Contains(absl::string_view name) const;
  std::vector<std::string> Names() const;  // In the order written.

 private:
  struct Range {
    uint64_t low;
    uint64_t high;
    size_t width;  // Shorter numbers are padded with zeros.
  };
  // Text, and the bracket group that follows it unless the item ends there.
  struct Part {
    std::string literal;
    std::vector<Range> ranges;
  };
  using Item = std::vector<Part>;

  static absl::StatusOr<Range> ParseRange(absl::string_view text);
  static bool Matches(const Item& item, absl::string_view name);
  absl::Status TakeItem(absl::string_view* list);

  std::vector<Item> items_;
  absl::flat_hash_set<std::string> plain_;  // The items with no brackets,
  std::vector<size_t> folded_;              // and the positions of the others.
  size_t size_ = 0;
};

}  // namespace vitals
