#include "collector/server/serve.h"

#include <absl/strings/str_cat.h>
#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>
#include <sys/resource.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>

#include "collector/analysis/analyst.h"
#include "collector/export/exporters.h"
#include "collector/metrics/health.h"
#include "collector/peers/peer_watch.h"
#include "collector/server/listener.h"
#include "collector/server/services.h"
#include "collector/server/slurm_thread.h"
#include "collector/store/sqlite_file.h"
#include "collector/store/sqlite_store.h"
#include "collector/web/web_server.h"
#include "common/files.h"
#include "common/program.h"
#include "common/rpc/channel.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr int kMaxQueryThreads = 256;
constexpr int kMaxStreamsPerConnection = 16;
constexpr int kHandshakeTimeoutMs = 30000;
constexpr auto kTimeToFinishCalls = std::chrono::milliseconds(200);

// Each node takes a descriptor, and the usual soft limit is 1,024.
void AllowManyConnections() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Threads inherit the mask, so only sigwait sees these.
sigset_t BlockSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A write then fails, as on a full disk.
  return signals;
}

// Gives the way to hand the server a connection.
absl::StatusOr<std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor>> ConfigureGrpc(
    grpc::ServerBuilder& builder, const Authority& authority, Gate& gate) {
  ASSIGN_OR_RETURN(const KeyPair own, MakeServer(authority.keys(), {kCollectorName}));
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = ToPem(authority.keys().certificate.get());
  tls.pem_key_cert_pairs.push_back({ToPem(own.key.get()), ToPem(own.certificate.get())});

  // gRPC 1.51 limits a message's size only before it is inflated.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxQueryThreads));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreamsPerConnection);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeTimeoutMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMs / 4);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  const auto credentials = grpc::SslServerCredentials(tls);
  credentials->SetAuthMetadataProcessor(MakeScreen(gate));
  return builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials);
}

}  // namespace

absl::Status Serve(const v1::CollectorConfig& config) {
  const sigset_t signals = BlockSignals();
  AllowManyConnections();
  ASSIGN_OR_RETURN(Address address, ParseAddress(config.listen(), kDefaultCollectorPort));
  ASSIGN_OR_RETURN(SilencePolicy silence, SilencePolicy::Of(config));
  ASSIGN_OR_RETURN(const RetentionPolicy retention, RetentionPolicy::Of(config.retention()));
  RETURN_IF_ERROR(ValidateBrake(config.brake()));
  ASSIGN_OR_RETURN(DrainPolicy draining, DrainPolicy::Of(config));
  ASSIGN_OR_RETURN(const std::string path, SqlitePath(config.database(), config.data_dir()));

  RETURN_IF_ERROR(MakeFolder(config.data_dir(), 0700));
  const absl::StatusOr<Fd> lock = TryLock(config.data_dir() + "/lock");
  if (absl::IsUnavailable(lock.status())) {
    return absl::UnavailableError("another collector is using " + config.data_dir());
  }
  RETURN_IF_ERROR(lock.status());
  ASSIGN_OR_RETURN(std::vector<Fd> sockets, Listener::Bind(&address));
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, OpenSqliteStore(path));
  ASSIGN_OR_RETURN(const Authority authority, Authority::OpenOrCreate(config.data_dir()));
  Fleet fleet;
  Daemons daemons;
  const auto send_orders = [&](const FleetChanges& changes) { daemons.SendOrders(changes); };
  ASSIGN_OR_RETURN(const auto recorder, Recorder::Start(*store, fleet, std::move(silence),
                                                        retention, config.brake(), send_orders));

  const Core core = {*store, LogReader(*store, recorder->dictionaries()), fleet,
                     std::bind_front(&Recorder::Record, recorder.get()),
                     std::bind_front(&Recorder::events_saved_through, recorder.get())};
  ASSIGN_OR_RETURN(const auto peers, PeerWatch::Start(config, core, daemons));
  ASSIGN_OR_RETURN(const auto analyst, Analyst::Start(config, core));
  ASSIGN_OR_RETURN(
      const auto exporters,
      Exporters::Start(config, core, CollectorHealth(*store, authority, recorder->counters())));

  const auto web = WebServer::Start(
      config, {core, authority, recorder->counters(), *peers, *analyst, *exporters});
  if (!config.has_http() && absl::IsUnavailable(web.status())) {
    Log("serving no HTTP: ", web.status().message());  // Nobody asked for that port.
  } else {
    RETURN_IF_ERROR(web.status());
  }
  Gate gate(authority);
  ReceiveWatch watch;
  QuietGrpcLog();
  grpc_init();  // Never undone, since the recorder's thread can be inside gRPC until it is joined.
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  const ServiceParts parts = {gate,    fleet,          *store, *recorder,
                              daemons, config.brake(), *peers, watch};
  AgentService agents(parts, &builder);
  const std::array services = {MakeOperatorService(parts), MakePeerService(gate, *peers),
                               MakeAnalysisService(gate, *analyst)};
  for (const auto& service : services) builder.RegisterService(service.get());
  ASSIGN_OR_RETURN(const auto acceptor, ConfigureGrpc(builder, authority, gate));
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) return absl::InternalError("gRPC did not start; GRPC_VERBOSITY=ERROR says why");
  agents.Start();
  std::optional<Listener> listener(std::in_place, std::move(sockets), *acceptor, gate, watch);
  const Worker expiries([&](const std::stop_token&) {
    gate.WarnOfExpiry();
    return absl::Hours(1);
  });
  const SlurmThread slurm(std::move(draining), fleet, daemons, *recorder);
  if (web.ok()) Log("serving ", (*web)->url());
  Log("listening on ", address.ToString(), " with ", Counted(fleet.Summaries().size(), "node"),
      " in ", path);

  int signal = 0;
  while (sigwait(&signals, &signal) == 0 && signal == SIGHUP) {
    Log("the configuration is read only at the start");
  }
  Log("stopping");
  listener.reset();
  server->Shutdown(std::chrono::system_clock::now() + kTimeToFinishCalls);
  agents.Stop();
  return absl::OkStatus();
}

}  // namespace vitals
