// vitals offenders, blame, replay and stats, and a node's evidence.
#include <absl/time/clock.h>

#include "checks/report/json.h"
#include "collector/cli/definitions.h"
#include "collector/cli/output.h"
#include "collector/policy_limit.h"
#include "collector/view/blame.h"
#include "collector/view/offenders.h"
#include "collector/view/replay.h"
#include "collector/view/stats.h"
#include "common/files.h"
#include "common/program.h"
#include "common/text.h"
#include "vitals/v1/analysis_service.grpc.pb.h"

namespace vitals {
namespace {

using AnalysisStub = v1::AnalysisService::Stub;

constexpr uint32_t kOffendersInText = 20;

// With no time limit, since the collector may have much of the log to read.
template <typename Query, typename Answer>
absl::StatusOr<Answer> AskWhole(Connection& collector,
                                std::unique_ptr<grpc::ClientReader<Answer>> (AnalysisStub::*method)(
                                    grpc::ClientContext*, const Query&),
                                const Query& query) {
  Answer whole;
  RETURN_IF_ERROR(collector.Read(method, query, absl::InfiniteDuration(), [&](const Answer& part) {
    whole.MergeFrom(part);
    return absl::OkStatus();
  }));
  return whole;
}

// With the nodes and the times that the options give.
template <typename Query>
absl::StatusOr<Query> QueryOfOptions(const CommandOptions& options) {
  Query query;
  ASSIGN_OR_RETURN(const Selection selection, Selection::Of(options));
  query.set_nodes(selection.list);
  if (options.since) {
    ASSIGN_OR_RETURN(const int64_t since, TimeFlag("--since", *options.since));
    query.set_since_unix_us(since);
  }
  if constexpr (requires { query.until_unix_us(); }) {
    if (!options.until) return query;
    ASSIGN_OR_RETURN(const int64_t until, TimeFlag("--until", *options.until));
    query.set_until_unix_us(until);
    if (options.since && until < query.since_unix_us()) {
      return absl::InvalidArgumentError("--until is before --since");
    }
  }
  return query;
}

template <typename Row>
std::string JsonLinesOf(const google::protobuf::RepeatedPtrField<Row>& rows) {
  std::string text;
  for (const Row& row : rows) absl::StrAppend(&text, ToJson(row), "\n");
  return text;
}

// Any format but text.
template <typename Row>
std::string FormatRowsOf(const google::protobuf::RepeatedPtrField<Row>& rows,
                         const std::string& format, const char* header,
                         std::string (*csv)(const Row&)) {
  if (format == "json") return JsonLinesOf(rows);
  std::string text = header;
  std::vector<std::string> names;
  for (const Row& row : rows) {
    if (format == "csv") text += csv(row);
    if (format == "hostlist") names.push_back(row.node());
  }
  return format == "csv" ? text : HostListLine(names);
}

absl::Status OffendersCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(auto query, QueryOfOptions<v1::OffendersQuery>(options));
  query.set_limit(options.limit.value_or(options.format == "text" ? kOffendersInText : 0));
  ASSIGN_OR_RETURN(const auto answer, AskWhole(collector, &AnalysisStub::ListOffenders, query));
  if (options.format == "text") return Show(OffendersText(answer, absl::Now(), InColour()));
  return Show(FormatRowsOf(answer.offenders(), options.format, kOffenderCsvHeader, OffenderCsv));
}

absl::Status BlameCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(auto query, QueryOfOptions<v1::BlameQuery>(options));
  query.set_job(ValidUtf8(options.job));
  query.set_run(options.run);
  if (options.ended) {
    ASSIGN_OR_RETURN(const int64_t end, TimeFlag("--ended", *options.ended));
    query.set_end_unix_us(end);
  }
  ASSIGN_OR_RETURN(const auto answer, AskWhole(collector, &AnalysisStub::Blame, query));
  if (options.format == "text") return Show(BlameText(answer, InColour()));
  const std::vector<std::string> suspects = BlamedNames(answer, v1::BlamedNode::SUSPECT);
  if (suspects.empty()) Log(BlameConclusion(answer));
  return Show(options.format == "json"  ? JsonLinesOf(answer.nodes())
              : options.format == "csv" ? BlameCsv(answer)
                                        : HostListLine(suspects));
}

absl::Status ReplayCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(auto query, QueryOfOptions<v1::ReplayQuery>(options));
  ASSIGN_OR_RETURN(*query.mutable_policy(), ReadFile(options.policy, kMaxPolicyBytes));
  query.set_policy_name(ValidUtf8(options.policy));
  ASSIGN_OR_RETURN(const auto answer, AskWhole(collector, &AnalysisStub::Replay, query));
  if (answer.recent_only()) {
    Log("read the latest reports and each node's newest figures; --since reads all since then");
  }
  if (!answer.unexamined().empty()) {
    Log("part of [host] or [nvlink] could not be judged; it names what these nodes did not read: ",
        Excerpt(answer.unexamined(), 2000));
  }
  if (options.format == "text") return Show(ReplayText(answer, InColour()));
  return Show(FormatRowsOf(answer.changes(), options.format, kReplayCsvHeader, ReplayCsv));
}

absl::Status StatsCommand(Connection& collector, const CommandOptions& options) {
  ASSIGN_OR_RETURN(auto query, QueryOfOptions<v1::StatsQuery>(options));
  for (const std::string& name : options.resources) query.add_resources(ValidUtf8(name));
  for (const std::string& name : options.phases) query.add_phases(ValidUtf8(name));
  query.set_by_phase(!options.by.empty());
  query.set_job(ValidUtf8(options.job));
  ASSIGN_OR_RETURN(const auto answer, AskWhole(collector, &AnalysisStub::GetStats, query));
  return Show(FormatStats(answer, query.by_phase(), options.format, InColour()));
}

CLI::Option* AddTimeFlag(CLI::App* command, const char* flag, std::optional<std::string>& value,
                         const char* help) {
  return command->add_option(flag, value, help)->type_name("TIME");
}

void DefineBlame(CLI::App& app, CliFlags* flags) {
  CommandOptions& options = flags->options;
  CLI::App* blame = AddCliCommand(
      app,
      {"blame", "Show which of a job's nodes ended it, or slow it down",
       "vitals blame 4711\nsbatch --exclude=\"$(vitals blame 4711 --format hostlist)\" train.sh",
       FormatsOfNodes(), Plain<BlameCommand>},
      flags);
  blame->add_option("job", options.job, "Its id, as in SLURM_JOB_ID")
      ->type_name("JOB")
      ->required()
      ->check(NotEmpty());
  AddTimeFlag(blame, "--since", options.since, "Look back to then; else to 10m before its end");
  AddTimeFlag(blame, "--ended", options.ended, "When it ended, if no epilog told");
  AddHostList(blame, "--nodes", "Its nodes; else those that told of it", flags);
  blame->add_option("--run", options.run, "Of a requeued job, from 1; else the last")
      ->type_name("N")
      ->check(CLI::Range(1, 1000000).description(""));
}

CLI::App* DefineStats(CLI::App& app, CliFlags* flags) {
  CommandOptions& options = flags->options;
  CLI::App* stats = AddCliCommand(
      app,
      {"stats", "Show each node's utilization, overall or by phase",
       "vitals stats --since 1h\nvitals stats --job 4711 --by phase --resource gpu,network",
       UsualFormats(), Plain<StatsCommand>},
      flags);
  stats->add_option("--resource", options.resources, "Only these: cpu, gpu, memory, io, network")
      ->type_name("R,...")
      ->delimiter(',');
  stats->add_option("--by", options.by, "A row for each phase too")
      ->type_name("phase")
      ->check(CLI::IsMember({"phase"}).description(""));
  stats->add_option("--phase", options.phases, "Only the samples in these phases")
      ->type_name("P,...")
      ->delimiter(',');
  stats->add_option("--job", options.job, "Only this job's time, nodes and GPUs")
      ->type_name("JOB")
      ->check(NotEmpty());
  return stats;
}

}  // namespace

absl::Status EvidenceCommand(Connection& collector, const CommandOptions& options) {
  v1::EvidenceQuery query;
  query.set_name(ValidUtf8(options.nodes.front()));
  query.set_device(ValidUtf8(options.device));
  ASSIGN_OR_RETURN(const auto answer, collector.Ask(&AnalysisStub::GetEvidence, query));
  return Show(options.format == "json"  ? ToJson(answer) + "\n"
              : options.format == "csv" ? EvidenceCsv(answer)
                                        : EvidenceText(answer));
}

void DefineAnalysis(CLI::App& app, CliFlags* flags) {
  CommandOptions& options = flags->options;
  CLI::App* offenders = AddCliCommand(app,
                                      {"offenders", "Rank the nodes and GPUs that keep failing",
                                       "vitals offenders\nvitals offenders --since 30d --limit 5",
                                       FormatsOfNodes(), Plain<OffendersCommand>},
                                      flags);
  offenders->add_option("--limit", options.limit, "The most of each; 20 in text, and 0 is all")
      ->type_name("N");
  DefineBlame(app, flags);
  CLI::App* replay = AddCliCommand(
      app,
      {"replay", "List the verdicts that another policy would have changed",
       "vitals replay --policy agent.toml\nvitals replay --policy new.toml --since 2h",
       FormatsOfNodes(), Plain<ReplayCommand>},
      flags);
  replay->add_option("--policy", options.policy, "An agent's whole configuration")
      ->type_name("FILE")
      ->required();
  for (CLI::App* command : {offenders, replay, DefineStats(app, flags)}) {
    AddTimeFlag(command, "--since", options.since, "An age such as 2h, or an RFC 3339 time");
    if (command != offenders)
      AddTimeFlag(command, "--until", options.until, "Likewise; not included");
    AddHostList(command, "--nodes", "Only these, such as gpu[001-064,070]", flags);
  }
}

}  // namespace vitals
