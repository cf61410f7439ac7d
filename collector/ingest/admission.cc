#include "collector/ingest/admission.h"

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "collector/ingest/limits.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/text.h"
#include "common/time_range.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr size_t kMaxSpoolIdLength = 64;
// What an entry costs besides its bytes, so that small ones count too.
constexpr size_t kEntryOverheadBytes = 100;
constexpr size_t kMaxRefusedDictionaries = 1024;
// Of a message, in memory. To refuse the rest would block the spool, which sends the same again.
constexpr size_t kBytesPerPart = size_t{32} << 20;

absl::Status CheckProtocol(const v1::Upstream& message) {
  if (message.reports_size() > kMaxItemsPerMessage ||
      message.dictionaries_size() > kMaxItemsPerMessage) {
    return absl::InvalidArgumentError(absl::StrCat("a message holds at most ", kMaxItemsPerMessage,
                                                   " reports and as many dictionaries"));
  }
  if (message.reports().empty()) return absl::OkStatus();
  const std::string& spool = message.spool_id();
  if (spool.empty() || spool.size() > kMaxSpoolIdLength ||
      !absl::c_all_of(spool, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(absl::StrCat("'", Excerpt(spool), "' is not a spool's id"));
  }
  // One out of order would be taken for a repeat, acknowledged and lost.
  for (int i = 1; i < message.reports_size(); ++i) {
    if (message.reports(i).sequence() < message.reports(i - 1).sequence()) {
      return absl::InvalidArgumentError("the reports are not in rising sequence");
    }
  }
  return absl::OkStatus();
}

// Of a report or a part of one. Fails if that is more than a report may take.
absl::StatusOr<size_t> BytesOnceParsed(absl::string_view serialized,
                                       const google::protobuf::Descriptor& type) {
  const size_t bytes = ParsedBytes(serialized, type, kMaxParsedReportBytes);
  if (bytes <= kMaxParsedReportBytes) return bytes;
  return absl::InvalidArgumentError(absl::StrCat("it has so many records that it would take over ",
                                                 FormatSize(kMaxParsedReportBytes)));
}

// What a message costs each node. What was refused is charged to no node.
using Costs = absl::flat_hash_map<std::string, size_t>;

absl::StatusOr<std::shared_ptr<const Decoder>> ReadOffered(std::string serialized,
                                                           const Sender& sender) {
  RETURN_IF_ERROR(BytesOnceParsed(serialized, *v1::Dictionary::descriptor()).status());
  if (v1::Dictionary parts; parts.ParseFromString(serialized)) {
    RETURN_IF_ERROR(BytesOnceParsed(parts.body(), *v1::Report::descriptor()).status());
  }
  ASSIGN_OR_RETURN(Dictionary dictionary, Dictionary::Parse(std::move(serialized)));
  const v1::Report base = dictionary.Base();
  RETURN_IF_ERROR(ValidateNodeName(base.node()));
  RETURN_IF_ERROR(sender.may_report(base.node()));
  RETURN_IF_ERROR(CheckReportLimits(base));
  return std::make_shared<const Decoder>(std::move(dictionary), base);
}

void AdmitDictionaries(v1::Upstream* message, Sender* sender, DictionaryCache* cache, Batch* batch,
                       Costs* costs) {
  auto& refused = sender->refused_dictionaries;
  if (refused.size() > kMaxRefusedDictionaries) refused.clear();
  int taken = 0;
  while (taken < message->dictionaries_size() && batch->bytes < kBytesPerPart) {
    std::string& serialized = *message->mutable_dictionaries(taken++);
    const std::string id = Digest(serialized);
    if (cache->Peek(id) != nullptr) continue;
    const size_t bytes = serialized.size();
    auto decoder = ReadOffered(std::move(serialized), *sender);
    (*costs)[decoder.ok() ? (*decoder)->outline.frame.node() : ""] += bytes + kEntryOverheadBytes;
    if (decoder.ok()) {
      batch->bytes += (*decoder)->bytes;
      batch->dictionaries[id] = *std::move(decoder);
    } else {
      refused[id] = Excerpt(decoder.status().message(), 400);
    }
  }
  message->mutable_dictionaries()->DeleteSubrange(0, taken);
}

// NotFound, with the reason, if the dictionary was refused or never sent.
absl::StatusOr<std::shared_ptr<const Decoder>> FindDecoder(const std::string& id,
                                                           const Sender& sender,
                                                           DictionaryCache* cache,
                                                           const Batch& batch) {
  if (const auto found = batch.dictionaries.find(id); found != batch.dictionaries.end()) {
    return found->second;
  }
  const auto refused = sender.refused_dictionaries.find(id);
  if (refused != sender.refused_dictionaries.end()) return absl::NotFoundError(refused->second);
  auto decoder = cache->Get(id);
  if (absl::IsNotFound(decoder.status()) && cache->removals() != sender.removals_at_start) {
    // Retention may have taken it since it was sent. A new stream sends it again.
    return absl::UnavailableError("a dictionary has expired; connect again");
  }
  return decoder;
}

// Fails if the report can never be accepted.
absl::StatusOr<v1::Report> AcceptableHead(const v1::PackedReport& packed, const Decoder& decoder,
                                          const Sender& sender, size_t* parsed_bytes) {
  RETURN_IF_ERROR(sender.may_report(decoder.outline.frame.node()));
  if (packed.head().size() > kMaxReportBytes || packed.ByteSizeLong() > 2 * kMaxReportBytes) {
    return absl::InvalidArgumentError("it is over the limit of " + FormatSize(kMaxReportBytes));
  }
  if (packed.sequence() > std::numeric_limits<int64_t>::max()) {
    return absl::InvalidArgumentError("its sequence is out of range");
  }
  ASSIGN_OR_RETURN(*parsed_bytes, BytesOnceParsed(packed.head(), *v1::Report::descriptor()));
  ASSIGN_OR_RETURN(v1::Report head, decoder.dictionary.UnpackHead(packed));
  if (!InTimeRange(absl::FromUnixMicros(head.time_unix_us()))) {
    return absl::InvalidArgumentError("its time is not from 1970 to 9999");
  }
  RETURN_IF_ERROR(CheckReportLimits(head));
  for (const v1::Finding& finding : head.findings()) {
    if (finding.verdict() < v1::HEALTHY || finding.verdict() > v1::UNHEALTHY) {
      return absl::InvalidArgumentError(
          absl::StrCat("its finding '", Excerpt(finding.code()), "' has no verdict"));
    }
  }
  return head;
}

// A message is charged whole with its first part, so that a node which has anything left can always
// get one through.
absl::Status Charge(Costs costs, const v1::Upstream& rest, Sender* sender) {
  const size_t items_left = rest.reports_size() + rest.dictionaries_size();
  if (std::exchange(sender->amid_message, items_left > 0) || !sender->spend)
    return absl::OkStatus();
  if (items_left > 0) costs[""] += rest.ByteSizeLong() + items_left * kEntryOverheadBytes;
  for (const auto& [node, bytes] : costs) RETURN_IF_ERROR(sender->spend(node, bytes));
  return absl::OkStatus();
}

}  // namespace

void Batch::AddAction(v1::Action action) {
  entries.push_back({.arrival_unix_us = arrival_unix_us,
                     .time_unix_us = arrival_unix_us,
                     .action = std::move(action)});
  decoded.emplace_back();
}

void Batch::Absorb(Batch other) {
  dictionaries.merge(other.dictionaries);
  for (LogEntry& entry : other.entries) {
    entry.arrival_unix_us = arrival_unix_us;
    if (entry.action) entry.time_unix_us = arrival_unix_us;
    entries.push_back(std::move(entry));
  }
  absl::c_move(other.decoded, std::back_inserter(decoded));
  bytes += other.bytes;
  removals = std::min(removals, other.removals);
}

absl::StatusOr<v1::Ack> Admit(v1::Upstream* message, Sender* sender, DictionaryCache* cache,
                              Batch* batch) {
  RETURN_IF_ERROR(CheckProtocol(*message));
  if (!sender->removals_at_start) sender->removals_at_start = cache->removals();
  batch->removals = std::min(batch->removals, cache->removals());
  Costs costs;
  AdmitDictionaries(message, sender, cache, batch, &costs);
  batch->entries.reserve(batch->entries.size() + message->reports_size());
  batch->decoded.reserve(batch->entries.capacity());
  v1::Ack ack;
  ack.set_spool_id(message->spool_id());
  // The batch keeps these in memory, whatever the cache lets go of.
  absl::flat_hash_set<const Decoder*> decoders;
  size_t decoder_bytes = 0;
  int taken = 0;
  while (taken < message->reports_size() && batch->bytes + decoder_bytes < kBytesPerPart) {
    v1::PackedReport& packed = *message->mutable_reports(taken++);
    ack.set_through_sequence(packed.sequence());
    auto decoder = FindDecoder(packed.dictionary_id(), *sender, cache, *batch);
    if (!absl::IsNotFound(decoder.status())) RETURN_IF_ERROR(decoder.status());
    size_t parsed_bytes = 0;
    auto head =
        decoder.ok() ? AcceptableHead(packed, **decoder, *sender, &parsed_bytes) : decoder.status();
    const size_t bytes = packed.head().size() + packed.values().size();
    costs[head.ok() ? (*decoder)->outline.frame.node() : ""] += bytes + kEntryOverheadBytes;
    if (!head.ok()) {
      v1::Refusal& refusal = *ack.add_refusals();
      refusal.set_sequence(packed.sequence());
      refusal.set_reason(Excerpt(head.status().message(), 400));
      continue;
    }
    batch->bytes += bytes + parsed_bytes;
    if (decoders.insert(decoder->get()).second) decoder_bytes += (*decoder)->bytes;
    batch->entries.push_back({.arrival_unix_us = batch->arrival_unix_us,
                              .node = (*decoder)->outline.frame.node(),
                              .spool_id = message->spool_id(),
                              .time_unix_us = head->time_unix_us(),
                              .retention = head->retention(),
                              .packed = std::move(packed)});
    batch->decoded.push_back({*std::move(decoder), *std::move(head)});
  }
  message->mutable_reports()->DeleteSubrange(0, taken);
  RETURN_IF_ERROR(Charge(std::move(costs), *message, sender));
  return ack;
}

}  // namespace vitals
