#include "collector/metrics/metrics.h"

#include "collector/export/exporters.h"

namespace vitals {

std::string MetricsText(const Observed& observed, MetricsForm form) {
  const std::vector<v1::NodeSummary> nodes = observed.fleet.Summaries();
  telemetry::Samples samples;
  observed.exporters.AddState(nodes, &samples);
  if (form == MetricsForm::kFull) observed.exporters.AddFigures(nodes, &samples);
  return samples.Text();
}

}  // namespace vitals
