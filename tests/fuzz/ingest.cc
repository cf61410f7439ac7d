// The bytes of one Upstream message: through admission, a new store and the fleet, and back out.
#include <filesystem>
#include <map>
#include <set>

#include "checks/import/import.h"
#include "checks/judge.h"
#include "checks/report/codec.h"
#include "checks/report/json.h"
#include "collector/ingest/admission.h"
#include "collector/ingest/ledger.h"
#include "collector/ingest/limits.h"
#include "collector/query/queries.h"
#include "collector/store/sqlite_store.h"
#include "collector/view/csv.h"
#include "collector/view/drains.h"
#include "collector/view/events.h"
#include "collector/view/kusto_row.h"
#include "collector/view/nodes.h"
#include "common/files.h"
#include "common/status.h"
#include "tests/fuzz/support/fuzzer.h"

namespace vitals {
namespace {

namespace fs = std::filesystem;

constexpr absl::Time kNow = absl::FromUnixSeconds(1800000000);
constexpr int kMostReportsMade = 6;

// In an order that does not depend on a hash table's.
std::string StateOf(const Fleet& fleet) {
  std::map<std::string, std::string> nodes;
  fleet.ForEach([&](const v1::NodeState& state) { nodes[state.node()] = StableBytes(state); });
  std::string all;
  for (const auto& [name, bytes] : nodes) all += bytes;
  return all;
}

class FuzzedCollector {
 public:
  FuzzedCollector() {
    fs::create_directory(folder_);
    store_ = OpenSqliteStore(folder_ / "vitals.db").value();
    ledger_.emplace(*store_, fleet_);
  }
  ~FuzzedCollector() { fs::remove_all(folder_); }

  void Examine(const v1::Upstream& message) {
    const absl::StatusOr<v1::Ack> ack = Deliver(message);
    if (!ack.ok()) return;
    RequireAccountedFor(message, *ack);
    const std::string state = StateOf(fleet_);
    const int64_t position = fleet_.latest().position;
    RequireOk(Deliver(message).status());
    Require(fleet_.latest().position == position, "a repeat was stored");
    Show();
    RequireSame(StateAfterRestart(), state);
    RequireOk(ledger_->SaveSnapshot());
    RequireSame(StateAfterRestart(), state);
  }

 private:
  absl::StatusOr<v1::Ack> Deliver(v1::Upstream message) {
    Sender sender = {.name = "fuzzer", .may_report = [](const std::string& node) {
                       return node == "n2" ? absl::PermissionDeniedError(node) : absl::OkStatus();
                     }};
    Batch batch = {.arrival_unix_us = absl::ToUnixMicros(kNow)};
    ASSIGN_OR_RETURN(v1::Ack ack, Admit(&message, &sender, ledger_->dictionaries(), &batch));
    RequireOk(ledger_->Commit(&batch));
    return ack;
  }

  // Each report is refused, or else stored and readable.
  void RequireAccountedFor(const v1::Upstream& message, const v1::Ack& ack) {
    Require(v1::Ack().ParseFromString(ack.SerializeAsString()));
    std::set<std::string> answered;
    for (const v1::Refusal& refusal : ack.refusals()) {
      answered.insert(ReportId(message.spool_id(), refusal.sequence()));
    }
    RequireOk(ReadReports(*store_, {}, {}, [&](const v1::Report& report) {
      Require(report.node() != "n2", "another node's report was stored");
      RequireJson(ToJson(report));
      RequireSafeText(ReportCsv(report));
      RequireSafeText(KustoRow(report));
      answered.insert(report.id());
      return absl::OkStatus();
    }));
    for (const v1::PackedReport& packed : message.reports()) {
      Require(answered.contains(ReportId(message.spool_id(), packed.sequence())), "one was lost");
    }
  }

  void Show() {
    const std::vector<v1::NodeSummary> nodes = fleet_.Summaries();
    RequireSafeText(NodesText(nodes, kNow, /*colour=*/false));
    for (const v1::NodeSummary& node : nodes) {
      RequireJson(ToJson(node));
      RequireSafeText(NodeCsv(node));
      const absl::StatusOr<v1::NodeDetail> detail = DescribeNode(fleet_, *store_, node.node());
      RequireOk(detail.status());
      RequireSafeText(NodeText(*detail, kNow, /*colour=*/false));
    }
    const absl::StatusOr<std::vector<v1::Event>> events = store_->ReadEvents({});
    RequireOk(events.status());
    DrainHistory drains;
    for (const v1::Event& event : *events) {
      RequireSafeText(EventText(event, /*colour=*/false));
      RequireSafeText(EventCsv(event));
      drains.Add(event);
    }
    RequireSafeText(SpellsText(drains.spells(), kNow, /*colour=*/false));
  }

  std::string StateAfterRestart() {
    Fleet fleet;
    RequireOk(Ledger(*store_, fleet).Restore());
    return StateOf(fleet);
  }

  const fs::path folder_ = ScratchPath();
  std::unique_ptr<Store> store_;
  Fleet fleet_;
  std::optional<Ledger> ledger_;
};

// The importer's seeds, judged.
std::vector<v1::Report> ReadSeedReports() {
  std::vector<v1::Report> reports;
  for (const auto& file : fs::directory_iterator(VITALS_SOURCE_DIR "/tests/fuzz/seeds/import")) {
    ImportText(ReadFile(file.path()).value(), &reports).IgnoreError();
  }
  for (v1::Report& report : reports) {
    report.set_node("n1");
    report.set_origin(v1::Report::DAEMON);
    v1::History none;
    Judge({}, &none, &report);
  }
  return reports;
}

// Changes, adds or repeats a report, and packs them all again as an agent would.
void MutateReports(v1::Upstream* message, std::mt19937& random) {
  static const std::vector<v1::Report> kSeeds = ReadSeedReports();
  std::vector<v1::Report> reports;
  for (const std::string& serialized : message->dictionaries()) {
    const absl::StatusOr<Dictionary> dictionary = Dictionary::Parse(serialized);
    for (const v1::PackedReport& packed : message->reports()) {
      if (!dictionary.ok() || packed.dictionary_id() != dictionary->id()) continue;
      if (auto report = dictionary->Unpack(packed); report.ok()) reports.push_back(*report);
    }
  }
  if (reports.empty() || random() % 20 == 0) reports.push_back(kSeeds[random() % kSeeds.size()]);
  if (random() % 8 == 0) reports.push_back(v1::Report(reports[random() % reports.size()]));
  if (reports.size() > kMostReportsMade) reports.erase(reports.begin());
  v1::Report& changed = reports[random() % reports.size()];
  MutateMessage(&changed, random);
  if (random() % 8 == 0) changed.set_origin(static_cast<v1::Report::Origin>(random() % 10));

  message->Clear();
  message->set_spool_id("spool");
  std::map<std::string, Dictionary> by_shape;
  for (const v1::Report& report : reports) {
    const absl::StatusOr<SplitReport> split = SplitReport::Of(report);
    if (!split.ok()) continue;
    const auto [entry, added] = by_shape.try_emplace(split->shape(), split->MakeDictionary());
    if (added) message->add_dictionaries(entry->second.serialized());
    const uint64_t sequence = message->reports_size() + 1;
    *message->add_reports() = split->Pack(entry->second, sequence);
  }
}

template <typename Record>
void MutateSerialized(std::string* bytes, std::mt19937& random) {
  Record record;
  if (!record.ParseFromString(*bytes)) return;
  MutateMessage(&record, random);
  *bytes = record.SerializeAsString();
}

// Makes what no agent would, and keeps the reports pointing at it.
void MutateDictionary(v1::Upstream* message, std::mt19937& random) {
  std::string* serialized = message->mutable_dictionaries(random() % message->dictionaries_size());
  const std::string id = Digest(*serialized);
  MutateSerialized<v1::Dictionary>(serialized, random);
  for (v1::PackedReport& packed : *message->mutable_reports()) {
    if (packed.dictionary_id() == id) packed.set_dictionary_id(Digest(*serialized));
  }
}

}  // namespace

void FuzzOne(absl::string_view input) {
  ParsedBytes(input, *v1::Upstream::descriptor(), kMaxParsedMessageBytes);  // Else only if large.
  const absl::StatusOr<v1::Upstream> message = ParseUpstream(input);
  if (message.ok() && !message->reports().empty()) FuzzedCollector().Examine(*message);
}

bool MutateInput(std::string* input, std::mt19937& random) {
  v1::Upstream message;
  const unsigned choice = random() % 10;
  if (choice == 0) return false;
  if (!message.ParseFromString(*input)) message.Clear();
  if (choice > 4 || message.dictionaries().empty() || message.reports().empty()) {
    MutateReports(&message, random);
  } else if (choice == 4) {
    MutateDictionary(&message, random);
  } else if (choice == 3) {
    v1::PackedReport* packed = message.mutable_reports(random() % message.reports_size());
    MutateSerialized<v1::Report>(packed->mutable_head(), random);
  } else {
    MutateMessage(&message, random);
  }
  *input = message.SerializeAsString();
  return true;
}

}  // namespace vitals
