#include "agent/state/spool.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <sys/random.h>

#include "checks/report/codec.h"
#include "common/files.h"
#include "common/status.h"
#include "common/units.h"

namespace vitals {
namespace {

enum Worth : int64_t { kRoutine = 0, kSetAside = 1, kNotable = 2 };

constexpr int64_t kShapesKept = 16;
constexpr int64_t kRowOverheadBytes = 100;
constexpr int kMaxParcelReports = 500;
constexpr size_t kMaxParcelBytes = size_t{1} << 20;

}  // namespace

std::string RandomId() {
  char bytes[12];
  if (getentropy(bytes, sizeof bytes) != 0) std::abort();
  return absl::BytesToHexString({bytes, sizeof bytes});
}

// The collector drops a sequence that it has seen, so none may ever be used twice, even by a state
// folder that was cloned with a disk image or put back from a backup. Hence a new id at each boot,
// and a sequence that keeps up with the boot clock.
std::pair<std::string, uint64_t> Spool::NextIdentity() {
  static const std::string boot_id = ReadFile("/proc/sys/kernel/random/boot_id").value_or("");
  SQLite::Statement& spool = store_.Query(
      "UPDATE spool SET id = iif(boot_id = ?1 AND id != x'', id, ?2), boot_id = ?1,"
      " last_sequence = max(last_sequence + 1, ?3) RETURNING id, last_sequence",
      boot_id, RandomId(), absl::ToInt64Microseconds(BootClock()));
  spool.executeStep();
  return {spool.getColumn(0).getString(), spool.getColumn(1).getInt64()};
}

std::string Spool::DictionaryBody(const std::string& id) {
  SQLite::Statement& row = store_.Query("SELECT body FROM dictionaries WHERE id = ?", id);
  return row.executeStep() ? row.getColumn(0).getString() : "";
}

void Spool::DropIfUnused(const std::string& dictionary) {
  SQLite::Statement& dropped = store_.Query(
      "DELETE FROM dictionaries WHERE id = ?1"
      " AND NOT EXISTS (SELECT 1 FROM shapes WHERE dictionary = ?1)"
      " AND NOT EXISTS (SELECT 1 FROM reports WHERE dictionary = ?1) RETURNING length(body)",
      dictionary);
  if (dropped.executeStep()) {
    store_.Query("UPDATE spool SET bytes = bytes - ?", dropped.getColumn(0).getInt64()).exec();
  }
}

void Spool::Remove(int64_t position) {
  SQLite::Statement& row = store_.Query(
      "DELETE FROM reports WHERE position = ? RETURNING length(body), dictionary", position);
  if (!row.executeStep()) return;
  const int64_t bytes = row.getColumn(0).getInt64() + kRowOverheadBytes;
  store_.Query("UPDATE spool SET bytes = bytes - ?", bytes).exec();
  DropIfUnused(row.getColumn(1).getString());
}

uint64_t Spool::Bytes() {
  SQLite::Statement& row = store_.Query("SELECT bytes FROM spool");
  return row.executeStep() ? row.getColumn(0).getInt64() : 0;
}

void Spool::MakeRoom(uint64_t max_bytes, int64_t newest) {
  while (Bytes() > max_bytes) {
    SQLite::Statement& least = store_.Query(
        "SELECT position, dropped + (worth != ?), worth FROM reports WHERE position != ?"
        " ORDER BY worth, position LIMIT 1",
        kSetAside, newest);
    if (!least.executeStep()) return;
    const int64_t position = least.getColumn(0).getInt64();
    notable_given_up_ += least.getColumn(2).getInt64() == kNotable;
    store_
        .Query(
            "UPDATE reports SET dropped = dropped + ? WHERE position = (SELECT position"
            " FROM reports WHERE position > ? AND worth != ? ORDER BY position LIMIT 1)",
            least.getColumn(1).getInt64(), position, kSetAside)
        .exec();
    Remove(position);
  }
}

absl::Status Spool::Append(const v1::Config& config, v1::Report* report) {
  ASSIGN_OR_RETURN(const SplitReport split, SplitReport::Of(*report));
  const auto [spool_id, sequence] = NextIdentity();
  SQLite::Statement& known =
      store_.Query("SELECT dictionary FROM shapes WHERE shape = ?", split.shape());
  absl::StatusOr<Dictionary> dictionary = absl::NotFoundError("");
  if (known.executeStep()) {
    const std::string id = known.getColumn(0).getString();
    dictionary = Dictionary::Known(DictionaryBody(id), id);
  }
  int64_t added_bytes = kRowOverheadBytes;
  if (!dictionary.ok()) {
    dictionary = split.MakeDictionary();
    SQLite::Statement& insert = store_.Query("INSERT OR IGNORE INTO dictionaries VALUES (?, ?)",
                                             dictionary->id(), dictionary->serialized());
    if (insert.exec() > 0) added_bytes += dictionary->serialized().size();
  }
  const std::string body = split.Pack(*dictionary, sequence).SerializeAsString();
  SQLite::Statement& added = store_.Query(
      "INSERT INTO reports (spool_id, worth, importer, dictionary, body)"
      " VALUES (?, ?, ?, ?, ?) RETURNING position",
      spool_id, report->retention() == v1::Report::ROUTINE ? kRoutine : kNotable,
      report->origin() == v1::Report::IMPORT ? config.credentials() : std::string(),
      dictionary->id(), body);
  added.executeStep();
  const int64_t position = added.getColumn(0).getInt64();
  added_bytes += body.size();
  store_.Query("UPDATE spool SET bytes = bytes + ?", added_bytes).exec();

  store_.Query("REPLACE INTO shapes VALUES (?, ?, ?)", split.shape(), dictionary->id(), position)
      .exec();
  SQLite::Statement& stale = store_.Query(
      "DELETE FROM shapes WHERE shape = (SELECT shape FROM shapes ORDER BY used DESC"
      " LIMIT 1 OFFSET ?) RETURNING dictionary",
      kShapesKept);
  if (stale.executeStep()) DropIfUnused(stale.getColumn(0).getString());
  MakeRoom(config.spool().max_size_bytes(), position);
  report->set_id(ReportId(spool_id, sequence));
  return absl::OkStatus();
}

Parcel Spool::Next(SpoolCursor* cursor) {
  if (cursor->generation != store_.generation()) *cursor = {.generation = store_.generation()};
  // A daemon's stream can outlive any number of dictionaries.
  if (cursor->dictionaries_sent.size() > 1000) cursor->dictionaries_sent.clear();
  SQLite::Statement& row = store_.Query(
      "SELECT position, spool_id, dropped, dictionary, body FROM reports"
      " WHERE position > ? AND worth != ? ORDER BY position",
      cursor->position, kSetAside);
  Parcel parcel;
  v1::Upstream& message = parcel.message;
  size_t bytes = 0;
  while (message.reports_size() < kMaxParcelReports && bytes < kMaxParcelBytes &&
         row.executeStep()) {
    const std::string spool_id = row.getColumn(1).getString();
    if (!message.reports().empty() && spool_id != message.spool_id()) break;
    message.set_spool_id(spool_id);
    cursor->position = row.getColumn(0).getInt64();
    parcel.positions.push_back(cursor->position);
    v1::PackedReport& packed = *message.add_reports();
    packed.ParseFromString(row.getColumn(4).getString());
    if (const int64_t dropped = row.getColumn(2).getInt64(); dropped > 0) {
      v1::Report note;
      note.set_dropped_reports(dropped);
      note.AppendToString(packed.mutable_head());
    }
    bytes += packed.ByteSizeLong();
    if (const auto [id, added] = cursor->dictionaries_sent.insert(row.getColumn(3).getString());
        added) {
      message.add_dictionaries(DictionaryBody(*id));
      bytes += message.dictionaries().rbegin()->size();
    }
  }
  return parcel;
}

void Spool::Acknowledge(const Parcel& parcel, const v1::Ack& ack, const std::string& credentials) {
  absl::flat_hash_map<uint64_t, std::string> refusals;
  for (const v1::Refusal& refusal : ack.refusals()) refusals[refusal.sequence()] = refusal.reason();
  int64_t last_live = 0;
  for (int i = 0; i < parcel.message.reports_size(); ++i) {
    const uint64_t sequence = parcel.message.reports(i).sequence();
    const int64_t position = parcel.positions[i];
    // The file may have been replaced since the parcel was read.
    SQLite::Statement& row =
        store_.Query("SELECT importer = x'' FROM reports WHERE position = ? AND spool_id = ?",
                     position, ack.spool_id());
    if (sequence > ack.through_sequence() || !row.executeStep()) continue;
    if (const auto refusal = refusals.find(sequence); refusal != refusals.end()) {
      store_
          .Query(
              "UPDATE reports SET refusal = ?, worth = iif(importer = ?, ?, worth)"
              " WHERE position = ?",
              refusal->second, credentials, kSetAside, position)
          .exec();
      continue;
    }
    if (row.getColumn(0).getInt() != 0) last_live = position;
    Remove(position);
  }
  store_
      .Query(
          "UPDATE reports INDEXED BY refused SET worth = ?1 WHERE refusal IS NOT NULL"
          " AND worth IN (?2, ?3) AND importer = x'' AND position < ?4",
          kSetAside, kRoutine, kNotable, last_live)
      .exec();
}

bool Spool::HasWaiting() {
  return store_.Query("SELECT 1 FROM reports WHERE worth IN (?, ?)", kRoutine, kNotable)
      .executeStep();
}

bool Spool::HasLiveWaiting() {
  return store_
      .Query("SELECT 1 FROM reports WHERE worth IN (?, ?) AND importer = x''", kRoutine, kNotable)
      .executeStep();
}

SpoolContents Spool::Contents() {
  SQLite::Statement& count =
      store_.Query("SELECT count(*) FROM reports WHERE worth != ?", kSetAside);
  count.executeStep();
  SpoolContents contents = {count.getColumn(0).getInt64(), Bytes()};
  SQLite::Statement& row = store_.Query(
      "SELECT spool_id, refusal, dictionary, body FROM reports WHERE worth = ? ORDER BY position",
      kSetAside);
  while (row.executeStep()) {
    v1::PackedReport packed;
    packed.ParseFromString(row.getColumn(3).getString());
    const auto dictionary = Dictionary::Parse(DictionaryBody(row.getColumn(2).getString()));
    v1::Report report;
    if (dictionary.ok()) report = dictionary->Unpack(packed).value_or(report);
    report.set_id(ReportId(row.getColumn(0).getString(), packed.sequence()));
    contents.set_aside.emplace_back(std::move(report), row.getColumn(1).getString());
  }
  return contents;
}

}  // namespace vitals
