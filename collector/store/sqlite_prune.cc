#include "collector/store/sqlite_prune.h"

#include <SQLiteCpp/Statement.h>

#include <string>
#include <vector>

namespace vitals {
namespace {

constexpr int kEntriesPerStep = 1000;

void RemoveEmptySpans(SQLite::Database& database, int64_t after, int64_t through) {
  SQLite::Statement remove(database, R"sql(
    DELETE FROM spans WHERE through > ? AND through <= ?
      AND NOT EXISTS (SELECT 1 FROM log WHERE position > after AND position <= through))sql");
  remove.bind(1, after);
  remove.bind(2, through);
  remove.exec();
}

std::vector<int64_t> ChooseEntries(SQLite::Database& database, const Sweep& sweep, Swept* swept) {
  SQLite::Statement select(database, R"sql(
    SELECT position, arrival_unix_us, retention FROM log
    WHERE position > ? AND position < ? ORDER BY position)sql");
  select.bind(1, sweep.after);
  select.bind(2, sweep.before);
  std::vector<int64_t> chosen;
  for (int seen = 0; seen < kEntriesPerStep; ++seen) {
    swept->done = !select.executeStep();
    if (swept->done) break;
    const int64_t position = select.getColumn(0).getInt64();
    const int64_t arrival = select.getColumn(1).getInt64();
    swept->done = arrival >= sweep.keep_from_unix_us && arrival <= sweep.now_unix_us;
    if (swept->done) break;
    swept->through = position;
    swept->reached_unix_us = arrival;
    const bool in_class = sweep.notable || select.getColumn(2).getInt() == v1::Report::ROUTINE;
    if (in_class && arrival < sweep.keep_from_unix_us && !sweep.spared->contains(position)) {
      chosen.push_back(position);
    }
  }
  return chosen;
}

void RemoveEntries(SQLite::Database& database, const std::vector<int64_t>& positions) {
  SQLite::Statement release(database, R"sql(
    UPDATE uses SET entries = entries - 1
    WHERE dictionary = (SELECT dictionary FROM log WHERE position = ?))sql");
  SQLite::Statement remove(database, "DELETE FROM log WHERE position = ?");
  for (const int64_t position : positions) {
    for (SQLite::Statement* statement : {&release, &remove}) {
      statement->bind(1, position);
      statement->exec();
      statement->reset();
    }
  }
}

// The events of routine reports outlive those reports, so they are found by range.
void RemoveEvents(SQLite::Database& database, const Sweep& sweep, int64_t through) {
  SQLite::Statement select(database, R"sql(
    SELECT position FROM events WHERE position > ? AND position <= ? AND time_unix_us < ?)sql");
  select.bind(1, sweep.after);
  select.bind(2, through);
  select.bind(3, sweep.keep_from_unix_us);
  SQLite::Statement remove(database, "DELETE FROM events WHERE position = ?");
  while (select.executeStep()) {
    const int64_t position = select.getColumn(0).getInt64();
    if (sweep.spared->contains(position)) continue;
    remove.bind(1, position);
    remove.exec();
    remove.reset();
  }
}

std::vector<std::string> RemoveUnusedDictionaries(SQLite::Database& database) {
  database.exec(
      "DELETE FROM dictionaries WHERE id IN (SELECT dictionary FROM uses WHERE entries = 0)");
  SQLite::Statement remove(database, "DELETE FROM uses WHERE entries = 0 RETURNING dictionary");
  std::vector<std::string> ids;
  while (remove.executeStep()) ids.push_back(remove.getColumn(0).getString());
  return ids;
}

}  // namespace

void CloseSpan(SQLite::Database& database) {
  const int64_t after =
      database.execAndGet("SELECT after FROM spans ORDER BY through DESC LIMIT 1").getInt64();
  for (const char* sql : {
           R"sql(UPDATE uses SET entries = uses.entries + fresh.entries
                 FROM (SELECT dictionary, count(*) AS entries FROM log
                       WHERE position > ?1 GROUP BY dictionary) AS fresh
                 WHERE uses.dictionary = fresh.dictionary)sql",
           R"sql(INSERT INTO spans SELECT max(position), ?1, min(time_unix_us), max(time_unix_us)
                 FROM log WHERE position > ?1 HAVING count(*) > 0)sql",
           R"sql(UPDATE spans SET after = (SELECT max(position) FROM log)
                 WHERE through = (SELECT max(through) FROM spans)
                   AND ?1 < (SELECT max(position) FROM log))sql"}) {
    SQLite::Statement statement(database, sql);
    statement.bind(1, after);
    statement.exec();
  }
}

Swept PruneSqlite(SQLite::Database& database, const Sweep& sweep) {
  Swept swept = {.through = sweep.after};
  const std::vector<int64_t> chosen = ChooseEntries(database, sweep, &swept);
  RemoveEntries(database, chosen);
  RemoveEmptySpans(database, sweep.after, swept.through);
  if (sweep.notable) RemoveEvents(database, sweep, swept.through);
  swept.entries = static_cast<int64_t>(chosen.size());
  if (!chosen.empty()) swept.dictionaries = RemoveUnusedDictionaries(database);
  return swept;
}

}  // namespace vitals
