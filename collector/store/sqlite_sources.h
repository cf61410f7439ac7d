// The last sequence that is stored of each node's spool.
#pragma once

#include <SQLiteCpp/Database.h>
#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <utility>

namespace vitals {

// Writing the table at each commit would touch a page for each node. So it is right only up to the
// log's open span, and the rest is kept in memory and found in that span again at the next start.
// For use inside the writer's transactions. Throws as SQLiteCpp does.
class SqliteSources {
 public:
  explicit SqliteSources(SQLite::Database& database);

  // The source's id, unless the report is a repeat.
  std::optional<int64_t> Advance(const std::string& node, const std::string& spool,
                                 int64_t sequence);
  // Brings the table up to date. Call it whenever the open span is closed.
  void Save();

  // One of these follows each transaction.
  void Committed();
  void RolledBack();

 private:
  struct Source {
    int64_t id = 0;
    int64_t last_sequence = 0;
  };
  using Key = std::pair<std::string, std::string>;

  Source Find(const std::string& node, const std::string& spool);

  SQLite::Database& database_;
  absl::flat_hash_map<Key, Source> known_;           // Only a cache.
  absl::flat_hash_map<int64_t, int64_t> unsaved_;    // Sequences by id, ahead of the table.
  absl::flat_hash_map<int64_t, int64_t> advancing_;  // Likewise, in this transaction.
  bool saving_ = false;
};

}  // namespace vitals
