// vitals: the operator's view of the fleet.
#include <cstdlib>
#include <string>
#include <vector>

#include "collector/cli/definitions.h"

namespace vitals {
namespace {

void DefineQueries(CLI::App& app, CliFlags* flags) {
  CommandOptions& options = flags->options;
  CLI::App* nodes =
      AddCliCommand(app,
                    {"nodes", "Show the fleet, grouped by cause",
                     "vitals nodes\nvitals nodes --verdict unhealthy --format hostlist",
                     FormatsOfNodes(), Plain<NodesCommand>},
                    flags);
  nodes
      ->add_option("--verdict", options.verdicts,
                   "Only these: healthy, degraded, unknown, unhealthy, away")
      ->type_name("V,...")
      ->delimiter(',');
  nodes->add_flag("--by-deep-pass", options.by_deep_pass,
                  "List by the last deep pass, oldest first");
  nodes
      ->add_option("--no-deep-pass-since", options.no_deep_pass_since,
                   "Likewise, and only those with none since then, such as 7d")
      ->type_name("TIME");

  CLI::App* node = AddCliCommand(
      app,
      {"node", "Show one node's findings, what blocks its return, its GPUs and measurements",
       "vitals node gpu017\nvitals node gpu017 --evidence --device gpu3", UsualFormats(),
       Plain<NodeCommand>},
      flags);
  AddHostList(node, "name", "The node", flags)->type_name("NAME")->required();
  CLI::Option* evidence =
      node->add_flag("--evidence", options.evidence,
                     "What a vendor wants for a return; NAME may be a GPU's UUID or serial");
  node->add_option("--device", options.device, "Only this: gpu3, a PCI address or a UUID")
      ->type_name("DEVICE")
      ->check(NotEmpty())
      ->needs(evidence);

  CLI::App* events = AddCliCommand(
      app,
      {"events", "Show what changed, and who did it",
       "vitals events --since 2h\nvitals events --follow", UsualFormats(), Plain<EventsCommand>},
      flags);
  events->add_flag("--follow", options.follow,
                   "Go on with new events; starts 1h back unless --since");

  CLI::App* drains =
      AddCliCommand(app,
                    {"drains", "List what was drained, or would have been, in the last 7d",
                     "vitals drains\nvitals drains --observed --since 14d --format hostlist",
                     FormatsOfNodes(), Plain<DrainsCommand>},
                    flags);
  drains->add_flag("--observed", options.observed, "Only what observe mode would have drained");
  for (CLI::App* command : {events, drains}) {
    command->add_option("--since", options.since, "An age such as 2h, or an RFC 3339 time")
        ->type_name("TIME");
  }
  for (CLI::App* command : {nodes, events, drains}) {
    AddHostList(command, "--nodes", "Only these, such as gpu[001-064,070]", flags);
  }
}

void DefineSweep(CLI::App& app, CliFlags* flags) {
  CommandOptions& options = flags->options;
  CLI::App* sweep =
      AddCliCommand(app,
                    {"sweep", "Have the daemons check now; exits with the worst verdict",
                     "vitals sweep\nvitals sweep --deep --nodes 'gpu[001-064]' --parallel 8\n"
                     "vitals sweep --quiet --timeout 1m",
                     FormatsOfNodes(), SweepCommand},
                    flags);
  AddHostList(sweep, "--nodes", "Only these, such as gpu[001-064,070]", flags);
  sweep->add_flag("--deep", options.deep, "Run the deep checks too, on the nodes that are free");
  sweep->add_flag("--when-idle", options.when_idle,
                  "As --deep, and a busy node queues the run for its next free moment");
  sweep->add_option("--only", options.only, "Only these checks, which the node must define")
      ->type_name("A,B")
      ->delimiter(',')
      ->check(NotEmpty());
  sweep->add_option("--parallel", options.parallel, "The most nodes at once (64 if deep, else all)")
      ->type_name("N")
      ->check(CLI::Range(1, 1000000).description(""));
  sweep
      ->add_option("--timeout", options.timeout,
                   "For the whole sweep; else each node has 90s, or 30m if deep")
      ->type_name("DURATION");
  sweep->add_flag("--quiet", options.quiet, "Print only what changed since the last --quiet sweep");
}

void DefineControls(CLI::App& app, CliFlags* flags) {
  CommandOptions& options = flags->options;
  const auto add_reason = [&](CLI::App* command) {
    return command->add_option("--reason", options.reason, "Shown by 'vitals events'");
  };
  const auto add_device = [&](CLI::App* command) {
    return command
        ->add_option("--device", options.device, "Only this: gpu3, a PCI address or a UUID")
        ->type_name("DEVICE")
        ->check(NotEmpty());
  };
  CLI::App* clear =
      AddCliCommand(app,
                    {"clear", "Acknowledge a repair: end the findings, and let the nodes return",
                     "vitals clear gpu017 --device gpu3 --reason 'reseated'", UsualFormats(),
                     Plain<ClearCommand>},
                    flags);
  add_device(clear);
  CLI::App* forget =
      AddCliCommand(app,
                    {"forget", "Drop retired nodes from the fleet; their reports stay",
                     "vitals forget 'gpu[017-018]' --reason 'returned to the vendor'",
                     UsualFormats(), Plain<ForgetCommand>},
                    flags);
  for (CLI::App* command : {clear, forget}) {
    AddHostList(command, "list,--nodes", "The nodes", flags)->required();
    add_reason(command);
  }

  CLI::App* mute = AddCliCommand(
      app,
      {"mute", "Keep a code from draining for a time; with no code, list the mutes",
       "vitals mute pcie-width-low --nodes 'gpu[001-008]' --for 2d --reason 'ticket 4711'\n"
       "vitals mute pcie-width-low --lift",
       UsualFormats(), Plain<MuteCommand>},
      flags);
  CLI::Option* code =
      mute->add_option("code,--code", options.code, "A finding's code, or a family such as xid-N")
          ->type_name("CODE")
          ->check(NotEmpty());
  CLI::Option* length =
      mute->add_option("--for", options.length, "How long, at most 365d")->type_name("DURATION");
  for (CLI::Option* option :
       {length, add_reason(mute), add_device(mute),
        AddHostList(mute, "--nodes", "Only these; else the whole fleet", flags),
        mute->add_flag("--lift", options.lift, "End the code's mutes now")->excludes(length)}) {
    option->needs(code);
  }

  CLI::App* brake =
      AddCliCommand(app,
                    {"brake", "Show the drain brake, or release it",
                     "vitals brake\nvitals brake --release --reason 'the rack really is faulty'",
                     UsualFormats(), Plain<BrakeCommand>},
                    flags);
  CLI::Option* release =
      brake->add_flag("--release", options.release, "Let the failing nodes drain");
  add_reason(brake)->needs(release);
}

[[noreturn]] void RunCliCommand(const CliFlags& flags) {
  absl::StatusOr<Connection> collector = Connection::Open(flags.connection);
  const absl::StatusOr<int> exit_status =
      collector.ok() ? flags.run(*collector, flags.options) : collector.status();
  if (!exit_status.ok()) Log(exit_status.status().message());
  // Everything printed has been flushed, and taking gRPC down would only add to the wait.
  std::_Exit(exit_status.value_or(kExitUnknown));
}

}  // namespace
}  // namespace vitals

int main(int argc, char** argv) {
  vitals::InitProgram("vitals");
  CLI::App app("Asks a collector which nodes are unfit, why, and what to do.", "vitals");
  app.require_subcommand(1);
  app.footer("Example:\n  vitals nodes");
  vitals::CliFlags flags;
  vitals::DefineQueries(app, &flags);
  vitals::DefineExport(app, &flags);
  vitals::DefineOutliers(app, &flags);
  vitals::DefineAnalysis(app, &flags);
  vitals::DefineSweep(app, &flags);
  vitals::DefineControls(app, &flags);
  if (const auto done = vitals::ParseCommandLine(app, argc, argv)) return *done;
  vitals::RunCliCommand(flags);
}
