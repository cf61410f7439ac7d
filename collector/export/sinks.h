// The four kinds of sink. Making one checks its settings, and contacts nothing.
#pragma once

#include <functional>
#include <memory>

#include "collector/export/series/newest.h"
#include "collector/export/sink.h"
#include "vitals/v1/config_export.pb.h"

namespace vitals::telemetry {

using MadeSink = absl::StatusOr<std::unique_ptr<Sink>>;

// Where series come from. All of it is thread-safe.
struct SeriesSources {
  const Fleet& fleet;
  FigureReader& reader;
  NewestFigures& newest;
  // All but the figures: the fleet's series, and the collector's own.
  std::function<void(const std::vector<v1::NodeSummary>&, Samples*)> add_state;
};

MadeSink MakeRemoteWrite(const v1::RemoteWriteConfig& config, SeriesSources sources);
MadeSink MakeKusto(const v1::KustoConfig& config);
MadeSink MakeJsonFiles(const v1::JsonFilesConfig& config);
MadeSink MakeWebhook(const v1::WebhookConfig& config, const Fleet& fleet);

}  // namespace vitals::telemetry
