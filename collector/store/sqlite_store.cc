#include "collector/store/sqlite_store.h"

#include <SQLiteCpp/Statement.h>
#include <SQLiteCpp/Transaction.h>
#include <absl/strings/str_cat.h>

#include <functional>
#include <mutex>

#include "collector/store/sqlite_file.h"
#include "collector/store/sqlite_prune.h"
#include "collector/store/sqlite_sources.h"
#include "common/files.h"
#include "common/status.h"

namespace vitals {
namespace {

// Each page is a read transaction of its own, so a slow reader never keeps the WAL from being
// reset.
constexpr size_t kStorePageRows = 1000;
constexpr size_t kUsualEntryBytes = 4096;
constexpr size_t kStorePageBytes = size_t{1} << 20;

// `bytes` must last until the statement has run.
void BindBlob(SQLite::Statement& statement, int index, const std::string& bytes) {
  statement.bindNoCopy(index, static_cast<const void*>(bytes.data()),
                       static_cast<int>(bytes.size()));
}

void BindRange(SQLite::Statement& statement, const LogRange& range) {
  statement.bind(1, range.after);
  statement.bind(2, range.through);
  statement.bind(3, range.since_unix_us);
  statement.bind(4, range.until_unix_us);
}

void RunAndReset(SQLite::Statement& statement) {
  statement.exec();
  statement.reset();
}

bool ParseBlob(const SQLite::Column& column, google::protobuf::MessageLite* message) {
  const void* bytes = column.getBlob();
  return message->ParseFromArray(bytes, column.getBytes());
}

void ReadText(const SQLite::Column& column, std::string* text) {
  const void* bytes = column.getBlob();
  text->assign(static_cast<const char*>(bytes), column.getBytes());
}

bool FillEntry(SQLite::Statement& select, LogEntry& entry) {
  // Memory that is used again must not grow to that of the largest entries ever seen.
  const bool action = select.isColumnNull(5);
  if (action || entry.action ||
      entry.packed.head().size() + entry.packed.values().size() > kUsualEntryBytes) {
    entry = {};
  }
  entry.position = select.getColumn(0).getInt64();
  entry.arrival_unix_us = select.getColumn(2).getInt64();
  entry.time_unix_us = select.getColumn(3).getInt64();
  entry.retention = static_cast<v1::Report::Retention>(select.getColumn(4).getInt());
  if (action) return ParseBlob(select.getColumn(1), &entry.action.emplace());
  ReadText(select.getColumn(6), &entry.node);
  ReadText(select.getColumn(7), &entry.spool_id);
  if (!ParseBlob(select.getColumn(1), &entry.packed)) return false;
  ReadText(select.getColumn(8), entry.packed.mutable_dictionary_id());
  return true;
}

// The statement gives a position and a body first. `fill` overwrites a row, and is false if it
// cannot read one.
template <typename Row, typename Fill>
absl::StatusOr<std::vector<Row>> ReadPage(const std::string& path, SQLite::Statement& select,
                                          std::vector<Row> rows, Fill fill,
                                          const absl::flat_hash_set<std::string>* nodes = nullptr) {
  size_t count = 0;
  for (size_t bytes = 0;
       count < kStorePageRows && bytes < kStorePageBytes && select.executeStep();) {
    if (nodes != nullptr && !nodes->contains(select.getColumn(6).getText())) continue;
    if (count == rows.size()) rows.emplace_back();
    if (!fill(rows[count++])) {
      return DamagedStore(path, absl::StrCat("entry ", select.getColumn(0).getInt64()));
    }
    bytes += select.getColumn(1).getBytes();
  }
  rows.resize(count);
  return rows;
}

class SqliteStore : public Store {
 public:
  SqliteStore(std::string path, Fd lock, std::unique_ptr<SQLite::Database> writer)
      : path_(std::move(path)),
        lock_(std::move(lock)),
        writer_(std::move(writer)),
        insert_entry_(*writer_, "INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?)"),
        sources_(*writer_) {}

  absl::Status Append(absl::Span<const Dictionary* const> dictionaries,
                      absl::Span<LogEntry> entries) override {
    return Write([&] {
      InsertDictionaries(dictionaries);
      InsertEntries(entries);
    });
  }

  absl::Status SaveEvents(absl::Span<const v1::Event> events) override {
    return Write([&] {
      SQLite::Statement insert(*writer_, "INSERT OR IGNORE INTO events VALUES (?, ?, ?)");
      for (const v1::Event& event : events) {
        const std::string body = event.SerializeAsString();
        insert.bind(1, event.position());
        insert.bind(2, event.time_unix_us());
        BindBlob(insert, 3, body);
        RunAndReset(insert);
      }
    });
  }

  absl::Status SaveSnapshot(const v1::Snapshot& snapshot) override {
    return Write([&] {
      Settle();
      SQLite::Statement replace(*writer_, "REPLACE INTO snapshot VALUES (1, ?)");
      const std::string body = snapshot.SerializeAsString();
      BindBlob(replace, 1, body);
      replace.exec();
    });
  }

  absl::Status SaveState(const std::string& name, const std::string& bytes) override {
    return Write([&] {
      SQLite::Statement replace(*writer_, "REPLACE INTO states VALUES (?, ?)");
      replace.bind(1, name);
      BindBlob(replace, 2, bytes);
      replace.exec();
    });
  }

  absl::StatusOr<std::string> ReadState(const std::string& name) override {
    return Read("SELECT body FROM states WHERE name = ?",
                [&](SQLite::Statement& select) -> absl::StatusOr<std::string> {
                  select.bind(1, name);
                  return select.executeStep() ? select.getColumn(0).getString() : "";
                });
  }

  absl::StatusOr<Swept> Prune(const Sweep& sweep) override {
    Swept swept;
    RETURN_IF_ERROR(Write([&] {
      Settle();
      swept = PruneSqlite(*writer_, sweep);
    }));
    return swept;
  }

  absl::StatusOr<uint64_t> UsedBytes() override {
    constexpr char kSelect[] = R"sql(
      SELECT (page_count - freelist_count) * page_size
      FROM pragma_page_count, pragma_freelist_count, pragma_page_size)sql";
    return Read(kSelect, [](SQLite::Statement& select) -> absl::StatusOr<uint64_t> {
      select.executeStep();
      return select.getColumn(0).getInt64();
    });
  }

  absl::StatusOr<std::vector<LogEntry>> ReadLog(const LogRange& range,
                                                std::vector<LogEntry> spent) override {
    constexpr char kSelect[] = R"sql(
      SELECT position, body, arrival_unix_us, time_unix_us, retention, source, node, spool, dictionary
      FROM spans CROSS JOIN log ON position > max(after, ?1) AND position <= min(through, ?2)
      LEFT JOIN sources ON sources.id = source
      WHERE through > ?1 AND through <= (SELECT min(through) FROM spans WHERE through >= ?2)
        AND ifnull(latest_unix_us >= ?3 AND earliest_unix_us < ?4, TRUE)
        AND time_unix_us >= ?3 AND time_unix_us < ?4
      ORDER BY through, position)sql";
    return Read(kSelect, [&](SQLite::Statement& select) {
      BindRange(select, range);
      return ReadPage(path_, select, std::move(spent), std::bind_front(FillEntry, std::ref(select)),
                      range.nodes);
    });
  }

  absl::StatusOr<std::vector<v1::Event>> ReadEvents(const LogRange& range) override {
    constexpr char kSelect[] = R"sql(
      SELECT position, body FROM events
      WHERE position > ? AND position <= ? AND time_unix_us >= ? AND time_unix_us < ?
      ORDER BY position)sql";
    return Read(kSelect, [&](SQLite::Statement& select) {
      BindRange(select, range);
      return ReadPage<v1::Event>(path_, select, {}, [&](v1::Event& event) {
        return ParseBlob(select.getColumn(1), &event);
      });
    });
  }

  absl::StatusOr<Dictionary> ReadDictionary(const std::string& id) override {
    constexpr char kSelect[] = "SELECT body FROM dictionaries WHERE id = ?";
    return Read(kSelect, [&](SQLite::Statement& select) -> absl::StatusOr<Dictionary> {
      BindBlob(select, 1, id);
      if (!select.executeStep()) return absl::NotFoundError("its dictionary is missing");
      auto dictionary = Dictionary::Known(select.getColumn(0).getString(), id);
      if (!dictionary.ok()) return DamagedStore(path_, "a dictionary");
      return dictionary;
    });
  }

  absl::StatusOr<v1::Snapshot> ReadSnapshot() override {
    return Read("SELECT body FROM snapshot",
                [](SQLite::Statement& select) -> absl::StatusOr<v1::Snapshot> {
                  v1::Snapshot snapshot;
                  if (select.executeStep() && !ParseBlob(select.getColumn(0), &snapshot)) {
                    snapshot.Clear();
                  }
                  return snapshot;
                });
  }

 private:
  template <typename Work>
  absl::Status Write(Work work) {
    const std::lock_guard lock(writer_mu_);
    absl::Status status = CatchSqlite(path_, [&] {
      SQLite::Transaction transaction(*writer_);
      work();
      transaction.commit();
      return absl::OkStatus();
    });
    status.ok() ? sources_.Committed() : sources_.RolledBack();
    return status;
  }

  void Settle() {
    sources_.Save();
    CloseSpan(*writer_);
  }

  // Runs `work` on a statement, over a connection that no other thread is using.
  template <typename Work>
  std::invoke_result_t<Work, SQLite::Statement&> Read(const char* sql, Work work) {
    return CatchSqlite(path_, [&] {
      std::unique_ptr<SQLite::Database> reader = TakeReader();
      auto result = [&] {
        SQLite::Statement select(*reader, sql);
        return work(select);
      }();
      const std::lock_guard lock(mu_);
      idle_readers_.push_back(std::move(reader));
      return result;
    });
  }

  std::unique_ptr<SQLite::Database> TakeReader() {
    std::unique_lock lock(mu_);
    if (idle_readers_.empty()) {
      lock.unlock();
      return OpenSqliteForReading(path_);
    }
    auto reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
    return reader;
  }

  void InsertDictionaries(absl::Span<const Dictionary* const> dictionaries) {
    if (dictionaries.empty()) return;
    SQLite::Statement insert(*writer_, "INSERT OR IGNORE INTO dictionaries VALUES (?, ?)");
    SQLite::Statement count(*writer_, "INSERT OR IGNORE INTO uses VALUES (?, 0)");
    for (const Dictionary* dictionary : dictionaries) {
      BindBlob(insert, 1, dictionary->id());
      BindBlob(insert, 2, dictionary->serialized());
      RunAndReset(insert);
      BindBlob(count, 1, dictionary->id());
      RunAndReset(count);
    }
  }

  void InsertEntries(absl::Span<LogEntry> entries) {
    SQLite::Statement& insert = insert_entry_;
    insert.tryReset();
    std::string body, dictionary;
    for (LogEntry& entry : entries) {
      if (entry.action) {
        insert.bind(4);
        insert.bind(5);
        entry.action->SerializeToString(&body);
      } else {
        const auto sequence = static_cast<int64_t>(entry.packed.sequence());
        const std::optional<int64_t> source =
            sources_.Advance(entry.node, entry.spool_id, sequence);
        if (!source) continue;
        insert.bind(4, *source);
        dictionary = entry.packed.dictionary_id();
        BindBlob(insert, 5, dictionary);
        entry.packed.clear_dictionary_id();
        entry.packed.SerializeToString(&body);
        entry.packed.set_dictionary_id(dictionary);
      }
      insert.bind(1, entry.arrival_unix_us);
      insert.bind(2, entry.time_unix_us);
      insert.bind(3, static_cast<int>(entry.retention));
      BindBlob(insert, 6, body);
      RunAndReset(insert);
      entry.position = writer_->getLastInsertRowid();
    }
  }

  const std::string path_;
  const Fd lock_;
  // Closed after the readers, since only it can fold the WAL into the file.
  const std::unique_ptr<SQLite::Database> writer_;  // Guarded by writer_mu_.
  SQLite::Statement insert_entry_;                  // Likewise.
  SqliteSources sources_;                           // Likewise.
  std::mutex writer_mu_;
  std::mutex mu_;
  std::vector<std::unique_ptr<SQLite::Database>> idle_readers_;  // Guarded by mu_.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path) {
  absl::StatusOr<Fd> lock = TryLock(path + ".lock");
  if (absl::IsUnavailable(lock.status())) {
    return absl::UnavailableError(absl::StrCat("another collector is using ", path));
  }
  RETURN_IF_ERROR(lock.status());
  ASSIGN_OR_RETURN(auto writer, OpenSqliteForWriting(path));
  return CatchSqlite(path, [&]() -> absl::StatusOr<std::unique_ptr<Store>> {
    return std::make_unique<SqliteStore>(path, *std::move(lock), std::move(writer));
  });
}

}  // namespace vitals
