#include "collector/ingest/log_reader.h"

#include <vector>

#include "common/status.h"

namespace vitals {
namespace {

// Retention may remove an entry, and its dictionary, after its page was read.
bool HasExpired(Store& store, const LogEntry& entry) {
  const auto again = store.ReadLog({.after = entry.position - 1, .through = entry.position});
  return again.ok() && again->empty();
}

std::string IdOf(const LogEntry& entry) {
  return ReportId(entry.spool_id, entry.packed.sequence());
}

}  // namespace

absl::StatusOr<bool> LogReader::ReadPage(LogRange* range, Take take) const {
  if (range->after >= range->through) return false;
  ASSIGN_OR_RETURN(const std::vector<LogEntry> page, store_.ReadLog(*range));
  for (const LogEntry& entry : page) {
    absl::StatusOr<std::shared_ptr<const Decoder>> decoder = nullptr;
    if (!entry.action) decoder = dictionaries_.Get(entry.packed.dictionary_id());
    if (decoder.ok()) {
      RETURN_IF_ERROR(take(entry, *decoder));
    } else if (!absl::IsNotFound(decoder.status()) || !HasExpired(store_, entry)) {
      return Annotate(decoder.status(), "report " + IdOf(entry));
    }
    range->after = entry.position;
  }
  return !page.empty();
}

absl::Status LogReader::Read(LogRange range, Take take) const {
  while (true) {
    ASSIGN_OR_RETURN(const bool more, ReadPage(&range, take));
    if (!more) return absl::OkStatus();
  }
}

absl::StatusOr<v1::Report> UnpackEntry(const LogEntry& entry, const Decoder& decoder) {
  absl::StatusOr<v1::Report> report = decoder.dictionary.Unpack(entry.packed);
  if (!report.ok()) return Annotate(report.status(), "report " + IdOf(entry));
  report->set_id(IdOf(entry));
  return report;
}

}  // namespace vitals
