#include "collector/export/exporters.h"

#include <re2/re2.h>

#include <set>

#include "collector/export/exporter.h"
#include "collector/export/series/fleet_series.h"
#include "collector/export/sinks.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {

using telemetry::Exporter;
using telemetry::Samples;

namespace {

constexpr char kScrapedState[] = "metrics/scraped";

struct WantedExporter {
  const char* table;
  std::string name;
  int64_t backfill_ms;
  telemetry::MadeSink sink;
};

absl::Status CheckWanted(const WantedExporter& wanted, std::set<std::string>* names) {
  if (!RE2::FullMatch(wanted.name, R"([\w.-]{1,64})")) {
    return absl::InvalidArgumentError("name is up to 64 letters, digits, '.', '_' and '-'");
  }
  if (!names->insert(wanted.name).second) {
    return absl::InvalidArgumentError("another exporter has this name; give each its own");
  }
  return wanted.sink.status();
}

std::string TitleOf(const WantedExporter& wanted) {
  const std::string table = absl::StrCat("[[export.", wanted.table, "]]");
  return wanted.name == wanted.table ? table : absl::StrCat(table, " '", Excerpt(wanted.name), "'");
}

}  // namespace

Exporters::Exporters(const Core& core, Health health)
    : core_(core), health_(std::move(health)), newest_(core, reader_) {}

Exporters::~Exporters() = default;

absl::StatusOr<std::unique_ptr<Exporters>> Exporters::Start(const v1::CollectorConfig& config,
                                                            const Core& core, Health health) {
  std::unique_ptr<Exporters> all(new Exporters(core, std::move(health)));
  const telemetry::SeriesSources sources = {core.fleet, all->reader_, all->newest_,
                                            std::bind_front(&Exporters::AddState, all.get())};
  std::vector<WantedExporter> wanted;
  for (const v1::RemoteWriteConfig& one : config.export_().remote_write()) {
    wanted.push_back(
        {"remote_write", one.name(), one.backfill_ms(), telemetry::MakeRemoteWrite(one, sources)});
  }
  for (const v1::KustoConfig& one : config.export_().kusto()) {
    wanted.push_back({"kusto", one.name(), one.backfill_ms(), telemetry::MakeKusto(one)});
  }
  for (const v1::JsonFilesConfig& one : config.export_().files()) {
    wanted.push_back({"files", one.name(), one.backfill_ms(), telemetry::MakeJsonFiles(one)});
  }
  for (const v1::WebhookConfig& one : config.export_().webhook()) {
    wanted.push_back({"webhook", one.name(), 0, telemetry::MakeWebhook(one, core.fleet)});
  }

  std::set<std::string> names;
  for (const WantedExporter& one : wanted) {
    RETURN_IF_ERROR(Annotate(CheckWanted(one, &names), TitleOf(one)));
  }
  for (WantedExporter& one : wanted) {
    auto exporter =
        Exporter::Open(one.name, absl::Milliseconds(one.backfill_ms), *std::move(one.sink), core);
    RETURN_IF_ERROR(Annotate(exporter.status(), TitleOf(one)));
    all->exporters_.push_back(*std::move(exporter));
  }
  for (const std::unique_ptr<Exporter>& exporter : all->exporters_) {
    all->workers_.emplace_back(std::bind_front(&Exporter::Step, exporter.get()));
  }
  all->scraped_ = !core.store.ReadState(kScrapedState).value_or("").empty();
  if (all->scraped_) {
    all->preloader_ =
        std::jthread(std::bind_front(&telemetry::NewestFigures::Preload, &all->newest_));
  }
  return all;
}

void Exporters::AddFigures(const std::vector<v1::NodeSummary>& nodes, Samples* out) {
  if (!scraped_.exchange(true)) core_.store.SaveState(kScrapedState, "1").IgnoreError();
  newest_.AddTo(nodes, out);
}

void Exporters::AddState(const std::vector<v1::NodeSummary>& nodes, Samples* out) const {
  AddFleetSeries(nodes, *core_.fleet.controls(), out);
  for (const std::unique_ptr<Exporter>& exporter : exporters_) exporter->AddHealth(out);
  health_(out);
}

}  // namespace vitals
