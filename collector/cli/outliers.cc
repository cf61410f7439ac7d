// The commands that compare nodes: outliers and incidents.
#include "collector/view/outliers.h"

#include <absl/time/clock.h>

#include "checks/report/json.h"
#include "collector/cli/definitions.h"
#include "collector/cli/output.h"
#include "collector/view/incidents.h"
#include "vitals/v1/peer_service.grpc.pb.h"

namespace vitals {
namespace {

// Scripts rely on every row having this, even that of a drift with too few peers.
std::string OutlierJsonLine(const v1::Outlier& row) {
  std::string json = ToJson(row);
  if (!row.has_peer_median()) json.insert(json.size() - 1, R"(,"peer_median":null)");
  return json + "\n";
}

absl::Status OutliersCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(const Selection selection, Selection::Of(options));
  v1::OutliersQuery query;
  query.set_nodes(selection.list);
  std::vector<v1::Outlier> rows;
  RETURN_IF_ERROR(collector.Read(&v1::PeerService::Stub::ListOutliers, query,
                                 Connection::kAnswerLimit, [&](v1::OutlierPage& page) {
                                   std::ranges::move(*page.mutable_outliers(),
                                                     std::back_inserter(rows));
                                   return absl::OkStatus();
                                 }));
  if (options.format == "text") return Show(OutliersText(rows, absl::Now(), InColour()));
  std::string text = options.format == "csv" ? kOutlierCsvHeader : "";
  std::vector<std::string> names;
  for (const v1::Outlier& row : rows) {
    if (options.format == "csv") text += OutlierCsv(row);
    if (options.format == "json") text += OutlierJsonLine(row);
    if (options.format == "hostlist") names.push_back(row.node());
  }
  return Show(text + HostListLine(names));
}

absl::Status IncidentsCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(const Selection selection, Selection::Of(options));
  v1::NodesQuery query;
  query.set_nodes(selection.list);
  std::vector<v1::NodeSummary> nodes;
  RETURN_IF_ERROR(
      collector.Read(&Stub::ListNodes, query, Connection::kAnswerLimit, [&](v1::NodePage& page) {
        std::ranges::move(*page.mutable_nodes(), std::back_inserter(nodes));
        return absl::OkStatus();
      }));
  const std::vector<v1::Incident> incidents = FindIncidents(nodes);
  if (options.format == "text") return Show(IncidentsInFull(incidents, absl::Now(), InColour()));
  std::string text = options.format == "csv" ? kIncidentCsvHeader : "";
  std::vector<std::string> names;
  for (const v1::Incident& incident : incidents) {
    if (options.format == "csv") text += IncidentCsv(incident);
    if (options.format == "json") text += ToJson(incident) + "\n";
    if (options.format == "hostlist") names.append_range(incident.nodes());
  }
  return Show(text + HostListLine(names));
}

}  // namespace

void DefineOutliers(CLI::App& app, CliFlags* flags) {
  for (const CliCommand& definition :
       {CliCommand{"outliers",
                   "List the devices that are slower than their peers or their own past",
                   "vitals outliers\nvitals outliers --format hostlist", FormatsOfNodes(),
                   Plain<OutliersCommand>},
        CliCommand{"incidents", "List shared causes: many nodes on which one fault began at once",
                   "vitals incidents\nvitals incidents --format hostlist", FormatsOfNodes(),
                   Plain<IncidentsCommand>}}) {
    AddHostList(AddCliCommand(app, definition, flags), "--nodes",
                "Only these, such as gpu[001-064,070]", flags);
  }
}

}  // namespace vitals
