#include "collector/ingest/ledger.h"

#include <absl/strings/str_cat.h>

#include "common/program.h"
#include "common/status.h"

namespace vitals {
namespace {

constexpr size_t kIngestCacheBytes = size_t{512} << 20;
constexpr int64_t kEntriesPerSnapshot = 50000;

// For what can be derived from the log again.
void LogIfUnsaved(const absl::Status& status) {
  if (!status.ok()) Log("could not save events or a snapshot, for now: ", status.message());
}

bool ChangesOrders(const v1::Action& action) {
  return action.kind() == v1::Action::CLEAR || action.kind() == v1::Action::FORGET ||
         action.kind() == v1::Action::FLEET_FINDINGS;
}

}  // namespace

Ledger::Ledger(Store& store, Fleet& fleet)
    : store_(store), fleet_(fleet), dictionaries_(store, kIngestCacheBytes) {}

absl::Status Ledger::Restore() {
  ASSIGN_OR_RETURN(v1::Snapshot snapshot, store_.ReadSnapshot());
  fleet_.Restore(std::move(snapshot));
  snapshot_position_ = fleet_.latest().position;
  while (true) {
    ASSIGN_OR_RETURN(const auto page, store_.ReadLog({.after = fleet_.latest().position}));
    if (page.empty()) return absl::OkStatus();
    dictionaries_.Load(page);
    for (const LogEntry& entry : page) {
      RETURN_IF_ERROR(Annotate(Replay(entry), absl::StrCat("the store's entry ", entry.position,
                                                           " is unreadable; restore a backup")));
    }
    LogIfUnsaved(SaveEvents());
  }
}

absl::Status Ledger::Replay(const LogEntry& entry) {
  Batch::Decoded decoded;
  if (!entry.action) {
    ASSIGN_OR_RETURN(decoded.decoder, dictionaries_.Get(entry.packed.dictionary_id()));
    ASSIGN_OR_RETURN(decoded.head, decoded.decoder->dictionary.UnpackHead(entry.packed));
  }
  Apply(entry, decoded);
  return absl::OkStatus();
}

absl::Status Ledger::Commit(Batch* batch) {
  RETURN_IF_ERROR(SaveEvents());  // So that they cannot pile up.
  if (batch->removals < dictionaries_.removals()) {
    // Retention may have taken a dictionary since the batch was admitted.
    for (const Batch::Decoded& decoded : batch->decoded) {
      if (decoded.decoder) batch->dictionaries[decoded.decoder->dictionary.id()] = decoded.decoder;
    }
  }
  std::vector<const Dictionary*> dictionaries;
  dictionaries.reserve(batch->dictionaries.size());
  for (const auto& [id, decoder] : batch->dictionaries)
    dictionaries.push_back(&decoder->dictionary);
  RETURN_IF_ERROR(store_.Append(dictionaries, absl::MakeSpan(batch->entries)));

  for (const auto& [id, decoder] : batch->dictionaries) dictionaries_.Add(decoder);
  for (size_t i = 0; i < batch->entries.size(); ++i) {
    if (batch->entries[i].position != 0) Apply(batch->entries[i], batch->decoded[i]);
  }
  LogIfUnsaved(entries_since_snapshot_ >= kEntriesPerSnapshot ? SaveSnapshot() : SaveEvents());
  return absl::OkStatus();
}

absl::Status Ledger::SaveSnapshot() {
  entries_since_snapshot_ = 0;
  RETURN_IF_ERROR(SaveEvents());
  if (fleet_.latest().position == snapshot_position_) return absl::OkStatus();
  const v1::Snapshot snapshot = fleet_.TakeSnapshot();
  RETURN_IF_ERROR(store_.SaveSnapshot(snapshot));
  snapshot_position_ = snapshot.position();
  return absl::OkStatus();
}

void Ledger::Apply(const LogEntry& entry, const Batch::Decoded& decoded) {
  const Arrival arrival = {entry.position, entry.arrival_unix_us, entry.spool_id};
  // Admission has made sure that it unpacks.
  const auto whole = [&] {
    return decoded.decoder->dictionary.Unpack(entry.packed).value_or(v1::Report());
  };
  auto event = entry.action ? fleet_.Apply(*entry.action, arrival)
                            : fleet_.Apply(decoded.decoder->outline, decoded.head, whole, arrival);
  changes_.events |= event.has_value();
  changes_.all_orders |= event && event->node().empty();
  if (entry.action ? ChangesOrders(*entry.action) : decoded.head.clear_position() != 0) {
    changes_.orders.insert(entry.action ? entry.action->node() : entry.node);
  }
  if (event) unsaved_events_.push_back(*std::move(event));
  ++entries_since_snapshot_;
}

absl::Status Ledger::SaveEvents() {
  if (!unsaved_events_.empty()) RETURN_IF_ERROR(store_.SaveEvents(unsaved_events_));
  unsaved_events_.clear();
  events_saved_through_ = fleet_.latest().position;
  return absl::OkStatus();
}

}  // namespace vitals
