#include "checks/config/validate.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <re2/re2.h>

#include <set>

#include "checks/catalog.h"
#include "checks/check.h"
#include "checks/device.h"
#include "checks/host/host.h"
#include "checks/report/categories.h"
#include "checks/report/json_shape.h"
#include "checks/site/site.h"
#include "common/host_list.h"
#include "common/host_set.h"
#include "common/status.h"
#include "common/text.h"

namespace vitals {
namespace {

constexpr uint64_t kSmallestSpoolBytes = 64 << 10;

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

struct KnownNames {
  void AddFrom(const v1::Config& config) {
    for (const v1::SiteCheckConfig& site : config.site()) checks.insert(site.name());
    categories.insert(config.checks().categories().begin(), config.checks().categories().end());
  }

  std::set<std::string> checks;
  std::set<std::string> categories;
};

// Respells `text` as the name that it equals, case aside.
absl::Status Choose(const std::set<std::string>& names, absl::string_view kind,
                    absl::string_view hint, std::string* text) {
  if (names.contains(*text)) return absl::OkStatus();
  for (const std::string& name : names) {
    if (!absl::EqualsIgnoreCase(name, *text)) continue;
    *text = name;
    return absl::OkStatus();
  }
  return Invalid("'", Excerpt(*text), "' is no ", kind, "; there are ", absl::StrJoin(names, ", "),
                 hint);
}

absl::Status CheckText(const KnownNames& known, const Field& field, std::string* text) {
  const absl::string_view name = absl::StripPrefix(field.full_name(), "vitals.v1.");
  if (name == "Config.minimum") {
    return Choose(known.categories, "category", "; name your own in checks.categories", text);
  }
  if (name == "Config.deadlines_ms" || name == "ChecksConfig.disabled") {
    return Choose(known.checks, "check", "", text);
  }
  if (name == "Config.verdicts" || name == "KernelLogConfig.actions" ||
      name == "DrainConfig.observe_codes") {
    if (FindCode(*text) == nullptr) absl::AsciiStrToLower(text);
    return FindCode(*text) ? absl::OkStatus() : Invalid("there is no such finding code");
  }
  if (name == "Config.node") return ValidateNodeName(*text);
  if (name == "Config.nodes" || name == "DrainConfig.observe_nodes")
    return HostSet::Parse(*text).status();
  if (name == "Config.pattern") {
    const RE2 pattern(*text, RE2::Quiet);
    return pattern.ok() ? absl::OkStatus() : Invalid(pattern.error());
  }
  if (name == "GpuConfig.ignore") {
    const std::optional<std::string> address = NormalizePciAddress(*text);
    if (!address) return Invalid("want a PCI address such as \"0000:3b:00.0\"");
    *text = *address;
  }
  if (name == "SiteCheckConfig.name") {
    if (*text == "drain" || *text == "fleet") return Invalid("'", *text, "' is reserved");
    if (FindCheck(*text)) return Invalid("'", *text, "' is a built-in check");
    if (!ValidateNodeName(*text).ok()) return Invalid("want letters, digits, '.', '_' and '-'");
  }
  return absl::OkStatus();
}

absl::Status ValidateSiteChecks(const v1::Config& config) {
  std::set<std::string> names;
  for (const v1::SiteCheckConfig& site : config.site()) {
    if (site.name().empty()) return Invalid("a [[site]] check has no name");
    const std::string which = absl::StrCat("site check '", site.name(), "'");
    if (!names.insert(site.name()).second) return Invalid(which, " is defined twice");
    if (site.command().empty()) return Invalid(which, " has no command");
    RETURN_IF_ERROR(Annotate(ValidateSiteCheck(site), which));
  }
  return absl::OkStatus();
}

absl::Status ValidateSettings(const v1::Config& config) {
  if (config.daemon().interval_ms() == 0) return Invalid("daemon.interval cannot be zero");
  if (config.spool().max_size_bytes() < kSmallestSpoolBytes) {
    return Invalid("spool.max_size must be at least 64KiB");
  }
  for (const auto& [check, deadline_ms] : config.deadlines_ms()) {
    if (deadline_ms == 0) return Invalid("deadlines.", check, " cannot be zero");
  }
  RETURN_IF_ERROR(ValidateSiteChecks(config));
  return ValidateHostConfig(config.host());
}

absl::Status ValidateOverride(const v1::Config& override) {
  if (override.has_nodes() == override.has_pattern()) {
    return Invalid("it needs either 'nodes' or 'pattern', to say where it applies");
  }
  if (!override.override().empty()) return Invalid("it cannot hold another override");
  if (override.has_node()) return Invalid("it cannot set 'node'");
  return ValidateSettings(override);
}

}  // namespace

TextCheck NameChecker(const v1::Config& draft) {
  KnownNames known;
  for (const Check& check : BuiltInChecks()) known.checks.insert(check.name);
  for (const Category* category : kCategories) known.categories.insert(category->name);
  known.AddFrom(draft);
  for (const v1::Config& override : draft.override()) known.AddFrom(override);
  return [known](const Field& field, std::string* text) { return CheckText(known, field, text); };
}

absl::Status ValidateConfig(const v1::Config& config) {
  if (config.has_nodes() || config.has_pattern() || config.has_invert()) {
    return Invalid("'nodes', 'pattern' and 'invert' belong in an [[override]]");
  }
  for (int i = 0; i < config.override_size(); ++i) {
    RETURN_IF_ERROR(
        Annotate(ValidateOverride(config.override(i)), absl::StrCat("override ", i + 1)));
  }
  return ValidateSettings(config);
}

}  // namespace vitals
