// A configuration of the agent or the collector, or an NHC conf.
#include "checks/config/config.h"

#include "checks/config/toml.h"
#include "checks/nhc/convert.h"
#include "tests/fuzz/support/fuzzer.h"
#include "vitals/v1/collector_config.pb.h"

namespace vitals {
namespace {

void ExamineAgentConfig(const v1::Config& config) {
  const std::string printed = PrintToml(config);
  RequireSafeText(printed);
  const absl::StatusOr<v1::Config> again = ParseConfig(printed, "");
  RequireOk(again.status(), printed);
  RequireSame(PrintToml(*again), printed);
  const v1::Config own = NodeConfigs(config).For("gpu001");
  Require(own.override().empty() && !PolicyHash(own).empty());
}

void ExamineConversion(const Conversion& conversion) {
  RequireSafeText(conversion.toml);
  RequireOk(ParseConfig(conversion.toml, "").status(), conversion.toml);
  for (const std::string& line : conversion.problems) RequireSafeLine(line);
  for (const std::string& line : conversion.notes) RequireSafeLine(line);
}

}  // namespace

void FuzzOne(absl::string_view input) {
  if (const auto conversion = ConvertNhc(input); conversion.ok()) ExamineConversion(*conversion);
  if (const auto config = ParseConfig(input, ""); config.ok()) return ExamineAgentConfig(*config);
  if (v1::CollectorConfig config; ParseToml(input, "", &config).ok()) {
    v1::CollectorConfig again;
    RequireOk(ParseToml(PrintToml(config), "", &again), PrintToml(config));
    RequireSame(PrintToml(again), PrintToml(config));
  }
}

bool MutateInput(std::string* input, std::mt19937& random) {
  v1::Config config;
  if (random() % 3 != 0 || !ParseToml(*input, "", &config).ok()) return false;
  MutateMessage(&config, random);
  *input = PrintToml(config);
  return true;
}

}  // namespace vitals
