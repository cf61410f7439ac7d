#include "checks/config/config.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <re2/re2.h>

#include <set>

#include "checks/check.h"
#include "checks/config/toml.h"
#include "checks/config/validate.h"
#include "checks/report/codec.h"
#include "common/files.h"
#include "common/host_list.h"
#include "common/status.h"

namespace vitals {
namespace {

// Whether the file has a name of its own that a built-in one could have been taken for.
bool ShadowsName(const v1::Config& config) {
  return !config.checks().categories().empty() || absl::c_any_of(config.site(), [](auto& site) {
    return FindCheck(absl::AsciiStrToLower(site.name()));
  }) || absl::c_any_of(config.override(), ShadowsName);
}

}  // namespace

absl::StatusOr<v1::Config> ParseConfig(absl::string_view text, absl::string_view name) {
  v1::Config config;
  if (!ParseToml(text, name, &config, NameChecker({})).ok() || ShadowsName(config)) {
    // One reading learns the names that the file itself defines, so that the next can point at the
    // line of a name that is misspelt.
    config = {};
    RETURN_IF_ERROR(ParseToml(text, name, &config));
    const TextCheck check = NameChecker(config);
    config = {};
    RETURN_IF_ERROR(ParseToml(text, name, &config, check));
  }
  RETURN_IF_ERROR(Annotate(ValidateConfig(config), name));
  return config;
}

absl::StatusOr<v1::Config> LoadConfig(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  RETURN_IF_ERROR(RequireTrusted(path));
  return ParseConfig(text, path);
}

NodeConfigs::NodeConfigs(v1::Config cluster) : common_(std::move(cluster)) {
  for (v1::Config& settings : *common_.mutable_override()) {
    Override& added = overrides_.emplace_back();
    if (settings.has_nodes()) {
      added.nodes = HostSet::Parse(settings.nodes()).value_or(HostSet());
    } else {
      added.pattern = std::make_shared<const RE2>(settings.pattern());
    }
    added.settings = std::move(settings);
  }
  common_.clear_override();
}

v1::Config NodeConfigs::For(const std::string& node) const {
  v1::Config result = common_;
  for (const auto& [nodes, pattern, settings] : overrides_) {
    const bool matches = pattern ? RE2::PartialMatch(node, *pattern) : nodes.Contains(node);
    if (matches != settings.invert()) Overlay(settings, &result);
  }
  result.clear_nodes();
  result.clear_pattern();
  result.clear_invert();
  result.DiscardUnknownFields();
  std::set<std::string> later;
  for (int i = result.site_size() - 1; i >= 0; --i) {
    if (!later.insert(result.site(i).name()).second) result.mutable_site()->DeleteSubrange(i, 1);
  }
  return result;
}

std::string PolicyHash(const v1::Config& config) {
  v1::Config policy = config;
  policy.clear_node();
  policy.clear_collector();
  policy.clear_credentials();
  policy.clear_state_dir();
  policy.clear_spool();
  policy.clear_slurm();
  policy.clear_drain();
  policy.clear_epilog();
  return absl::BytesToHexString(Digest(StableBytes(policy)).substr(0, 8));
}

}  // namespace vitals
