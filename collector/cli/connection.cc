#include "collector/cli/connection.h"

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

#include <cstdlib>

#include "collector/settings.h"
#include "vitals/v1/collector_config.pb.h"

namespace vitals {
namespace {

constexpr absl::Duration kConnectLimit = absl::Seconds(8);

std::string FirstSet(const std::string& flag, const char* variable, const std::string& setting) {
  if (!flag.empty()) return flag;
  const absl::string_view set = absl::NullSafeStringView(std::getenv(variable));
  return set.empty() ? setting : std::string(set);
}

}  // namespace

absl::StatusOr<Connection> Connection::Open(const ConnectionOptions& options) {
  v1::CliConfig config;
  RETURN_IF_ERROR(LoadSettings(options.config, "cli.toml", &config));
  Connection connection;
  connection.address_ = FirstSet(options.collector, "VITALS_COLLECTOR", config.collector());
  if (connection.address_.empty()) {
    connection.address_ = Address{"127.0.0.1", kDefaultCollectorPort}.ToString();
  }
  const std::string path =
      FirstSet(options.credentials, "VITALS_CREDENTIALS", config.credentials());
  auto credentials = LoadCredentials(path.empty() ? AdminCredentialsPath(DefaultDataDir()) : path);
  if (path.empty()) {
    RETURN_IF_ERROR(
        Annotate(credentials.status(),
                 "give --credentials or set VITALS_CREDENTIALS; tried a local collector's"));
  }
  ASSIGN_OR_RETURN(connection.credentials_, std::move(credentials));
  return connection;
}

absl::Status Connection::Prepare(grpc::ClientContext* context, absl::Duration limit) {
  ASSIGN_OR_RETURN(const auto channel, OpenChannel(address_, credentials_));
  // A call with no deadline would wait long for a collector that accepts and says nothing.
  const auto deadline = absl::ToChronoTime(absl::Now() + kConnectLimit);
  for (grpc_connectivity_state state = channel->GetState(/*try_to_connect=*/true);
       state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING;
       state = channel->GetState(/*try_to_connect=*/true)) {
    if (!channel->WaitForStateChange(state, deadline)) {
      return Explain({grpc::DEADLINE_EXCEEDED, ""});
    }
  }
  channel_ = channel;
  if (limit != absl::InfiniteDuration())
    context->set_deadline(absl::ToChronoTime(absl::Now() + limit));
  return absl::OkStatus();
}

absl::Status Connection::Explain(const grpc::Status& status) const {
  return status.ok() ? absl::OkStatus() : ExplainFailure(status, address_, credentials_);
}

}  // namespace vitals
