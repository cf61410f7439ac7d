#include "collector/cli/definitions.h"

namespace vitals {

CLI::App* AddCliCommand(CLI::App& app, const CliCommand& definition, CliFlags* flags) {
  CLI::App* command = AddCommand(app, definition.name, definition.help, definition.examples);
  command->callback([flags, run = definition.run] { flags->run = run; });
  command->add_option("--format", flags->options.format, "JSON is one object a line")
      ->type_name("FORMAT")
      ->check(CLI::IsMember(definition.formats));
  const auto add = [&](const char* flag, const char* type, std::string& value, const char* help) {
    command->add_option(flag, value, help)->type_name(type)->check(NotEmpty())->group("Connection");
  };
  add("--collector", "HOST:PORT", flags->connection.collector,
      "Else VITALS_COLLECTOR, else 127.0.0.1:7447");
  add("--credentials", "FILE", flags->connection.credentials,
      "Else VITALS_CREDENTIALS, else a local collector's admin.pem");
  add("--config", "FILE", flags->connection.config,
      "Else ~/.config/vitals/cli.toml or /etc/vitals/cli.toml");
  return command;
}

// CLI11 would read the brackets of a host list as a list of its own, given a vector to fill.
CLI::Option* AddHostList(CLI::App* command, const char* names, const char* help, CliFlags* flags) {
  const auto keep = [flags](const CLI::results_t& lists) {
    flags->options.nodes = lists;
    return true;
  };
  return command->add_option(names, keep, help)->type_name("LIST")->take_all()->check(NotEmpty());
}

}  // namespace vitals
