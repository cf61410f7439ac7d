#include "collector/store/sqlite_sources.h"

#include <SQLiteCpp/Statement.h>
#include <sqlite3.h>

#include "vitals/v1/packed.pb.h"

namespace vitals {
namespace {

constexpr size_t kMostKnownSources = 200000;

}  // namespace

SqliteSources::SqliteSources(SQLite::Database& database) : database_(database) {
  SQLite::Statement newest(database, R"sql(
    SELECT source, body FROM log WHERE position IN (
      SELECT max(position) FROM log
      WHERE position > (SELECT after FROM spans ORDER BY through DESC LIMIT 1) AND source NOT NULL
      GROUP BY source))sql");
  for (v1::PackedReport packed; newest.executeStep();) {
    if (!packed.ParseFromString(newest.getColumn(1).getString())) {
      throw SQLite::Exception("a report cannot be decoded", SQLITE_CORRUPT);
    }
    unsaved_[newest.getColumn(0).getInt64()] = static_cast<int64_t>(packed.sequence());
  }
}

SqliteSources::Source SqliteSources::Find(const std::string& node, const std::string& spool) {
  const auto [known, added] = known_.try_emplace(Key(node, spool));
  Source& source = known->second;
  if (!added) return source;
  for (const char* sql :
       {"SELECT id, last_sequence FROM sources WHERE node = ? AND spool = ?",
        "INSERT INTO sources VALUES (NULL, ?, ?, -1) RETURNING id, last_sequence"}) {
    SQLite::Statement row(database_, sql);
    row.bindNoCopy(1, node);
    row.bindNoCopy(2, spool);
    if (!row.executeStep()) continue;
    source = {row.getColumn(0).getInt64(), row.getColumn(1).getInt64()};
    break;
  }
  return source;
}

std::optional<int64_t> SqliteSources::Advance(const std::string& node, const std::string& spool,
                                              int64_t sequence) {
  const Source source = Find(node, spool);
  const auto unsaved = unsaved_.find(source.id);
  const int64_t committed = unsaved == unsaved_.end() ? source.last_sequence : unsaved->second;
  int64_t& last = advancing_.try_emplace(source.id, committed).first->second;
  if (sequence <= last) return std::nullopt;
  last = sequence;
  return source.id;
}

void SqliteSources::Save() {
  SQLite::Statement update(database_, "UPDATE sources SET last_sequence = ? WHERE id = ?");
  for (const auto& [id, sequence] : unsaved_) {
    update.bind(1, sequence);
    update.bind(2, id);
    update.exec();
    update.reset();
  }
  saving_ = true;
}

void SqliteSources::Committed() {
  if (std::exchange(saving_, false) && !unsaved_.empty()) {
    if (known_.size() > kMostKnownSources) known_.clear();
    for (auto& [key, source] : known_) {
      const auto saved = unsaved_.find(source.id);
      if (saved != unsaved_.end()) source.last_sequence = saved->second;
    }
    unsaved_.clear();
  }
  for (const auto& [id, sequence] : advancing_) unsaved_[id] = sequence;
  advancing_.clear();
}

void SqliteSources::RolledBack() {
  saving_ = false;
  advancing_.clear();
  known_.clear();  // It may name rows that are no more.
}

}  // namespace vitals
