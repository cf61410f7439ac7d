#include "collector/store/sqlite_file.h"

#include <SQLiteCpp/Transaction.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>

#include "common/files.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr int kApplicationId = 0x5669746c;  // "Vitl".
constexpr int kSchemaVersion = 2;
constexpr int kBusyTimeoutMs = 5000;
// Reading every page of a larger store would hold up the start.
constexpr uintmax_t kMaxBytesCheckedWhole = uintmax_t{128} << 20;

// The log has no index but its position, so that appending touches only its last page.
constexpr char kSchema[] = R"sql(
  CREATE TABLE log (
    position INTEGER PRIMARY KEY,
    arrival_unix_us INTEGER NOT NULL,
    time_unix_us INTEGER NOT NULL,
    retention INTEGER NOT NULL,
    source INTEGER,      -- NULL for an action
    dictionary BLOB,
    body BLOB NOT NULL   -- a PackedReport less its dictionary's id, or an Action
  );
  CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    spool TEXT NOT NULL,
    last_sequence INTEGER NOT NULL,  -- the open span may hold later ones
    UNIQUE (node, spool)
  );
  CREATE TABLE dictionaries (id BLOB NOT NULL UNIQUE, body BLOB NOT NULL);
  -- Divides the log by position, and bounds the times in each part so that a query can skip it.
  -- The last part is open: it has no end and no bounds.
  CREATE TABLE spans (
    through INTEGER PRIMARY KEY,
    after INTEGER NOT NULL,
    earliest_unix_us INTEGER,
    latest_unix_us INTEGER
  );
  INSERT INTO spans VALUES (9223372036854775807, 0, NULL, NULL);
  -- How many entries before the open span use each dictionary.
  CREATE TABLE uses (dictionary BLOB PRIMARY KEY, entries INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX unused ON uses (entries) WHERE entries = 0;
  CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    time_unix_us INTEGER NOT NULL,
    body BLOB NOT NULL
  );
  CREATE TABLE snapshot (id INTEGER PRIMARY KEY CHECK (id = 1), body BLOB NOT NULL);
)sql";

// From version 1, which kSchema makes, each step leads to the next.
constexpr const char* kMigrations[kSchemaVersion - 1] = {
    "CREATE TABLE states (name TEXT NOT NULL UNIQUE, body BLOB NOT NULL)"};

// Whether `path` holds a store already. Only reads.
absl::StatusOr<bool> HoldsStore(const std::string& path) {
  std::error_code missing;
  const uintmax_t bytes = std::filesystem::file_size(path, missing);
  if (missing) return false;
  const auto database = OpenSqliteForReading(path);
  if (database->execAndGet("SELECT count(*) FROM sqlite_schema").getInt() == 0) return false;
  if (database->execAndGet("PRAGMA application_id").getInt() != kApplicationId) {
    return absl::FailedPreconditionError(
        absl::StrCat(path, " is another program's database; name another file with --database"));
  }
  const int version = database->execAndGet("PRAGMA user_version").getInt();
  if (version < 1 || version > kSchemaVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        path, " was written by a newer vitals-collector (schema ", version, "; this one knows ",
        kSchemaVersion, "); upgrade, or restore a backup from before"));
  }
  if (bytes <= kMaxBytesCheckedWhole) {
    const std::string result = database->execAndGet("PRAGMA quick_check(1)").getString();
    if (result != "ok") return DamagedStore(path, Excerpt(result));
  }
  return true;
}

}  // namespace

absl::StatusOr<std::string> SqlitePath(const std::string& url, const std::string& data_dir) {
  if (url.empty()) return data_dir + "/vitals.db";
  absl::string_view path = url;
  if (!absl::ConsumePrefix(&path, "sqlite://") && absl::StrContains(url, "://")) {
    // The rest of the URL may hold a password.
    return absl::UnimplementedError(
        absl::StrCat(url.substr(0, url.find("://")),
                     ":// databases are not supported; give a path or sqlite:///PATH"));
  }
  if (path.empty()) return absl::InvalidArgumentError("sqlite:// needs a path after it");
  // Keeps SQLite from reading a name such as ":memory:" as anything but a file.
  return std::filesystem::absolute(std::string(path)).string();
}

absl::StatusOr<std::unique_ptr<SQLite::Database>> OpenSqliteForWriting(const std::string& path) {
  return CatchSqlite(path, [&]() -> absl::StatusOr<std::unique_ptr<SQLite::Database>> {
    ASSIGN_OR_RETURN(const bool exists, HoldsStore(path));
    // SQLite would make it readable by all.
    if (!exists && !Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)).valid()) {
      return ErrnoStatus(path);
    }
    auto database = std::make_unique<SQLite::Database>(
        path, SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX, kBusyTimeoutMs);
    database->exec(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -16384");
    int version = exists ? database->execAndGet("PRAGMA user_version").getInt() : 1;
    if (exists && version == kSchemaVersion) return database;
    SQLite::Transaction transaction(*database);
    if (!exists) database->exec(absl::StrCat(kSchema, "PRAGMA application_id = ", kApplicationId));
    for (; version < kSchemaVersion; ++version) database->exec(kMigrations[version - 1]);
    database->exec(absl::StrCat("PRAGMA user_version = ", kSchemaVersion));
    transaction.commit();
    return database;
  });
}

std::unique_ptr<SQLite::Database> OpenSqliteForReading(const std::string& path) {
  return std::make_unique<SQLite::Database>(path, SQLite::OPEN_READONLY | SQLite::OPEN_NOMUTEX,
                                            kBusyTimeoutMs);
}

absl::Status BackUpSqlite(const std::string& path, const std::string& copy) {
  ASSIGN_OR_RETURN(const bool exists, CatchSqlite(path, [&] { return HoldsStore(path); }));
  if (!exists) return absl::NotFoundError(absl::StrCat("there is no store at ", path));
  if (access(copy.c_str(), F_OK) == 0) {
    return absl::AlreadyExistsError(absl::StrCat(copy, " exists already"));
  }
  std::string partial = std::filesystem::absolute(copy).string() + ".XXXXXX";
  const Fd file(mkostemp(partial.data(), O_CLOEXEC));
  if (!file.valid()) return ErrnoStatus(copy);
  absl::Status status = CatchSqlite(copy, [&] {
    const auto database = OpenSqliteForReading(path);
    SQLite::Statement vacuum(*database, "VACUUM INTO ?");
    vacuum.bind(1, partial);
    vacuum.exec();
    return absl::OkStatus();
  });
  if (status.ok() && (fsync(file.get()) != 0 || rename(partial.c_str(), copy.c_str()) != 0)) {
    status = ErrnoStatus(copy);
  }
  if (!status.ok()) unlink(partial.c_str());
  return status;
}

absl::Status DamagedStore(const std::string& path, absl::string_view detail) {
  return absl::DataLossError(
      absl::StrCat(path, " is damaged (", detail,
                   "); move it aside, with its -wal file, and restore a backup or start afresh"));
}

absl::Status SqliteStatus(const std::string& path, const SQLite::Exception& error) {
  if (error.getErrorCode() == SQLITE_CORRUPT || error.getErrorCode() == SQLITE_NOTADB) {
    return DamagedStore(path, error.what());
  }
  return absl::UnavailableError(absl::StrCat(path, ": ", error.what()));
}

}  // namespace vitals
