#include "collector/authority/commands.h"

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/host_list.h"
#include "common/program.h"
#include "common/rpc/channel.h"
#include "common/status.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr size_t kMaxHolderNameBytes = 64;  // X.509's limit.
constexpr size_t kMaxCertifiedListBytes = 8192;

absl::Status PrintHolders(const Authority& authority, const std::vector<Holder>& holders) {
  Table table;
  table.AddHeader({"SERIAL", "ROLE", "NAME", "EXPIRES", "STATE", "NODES"});
  for (const Holder& holder : holders) {
    ASSIGN_OR_RETURN(const bool revoked, authority.IsRevoked(holder));
    const absl::Duration left = holder.expires - absl::Now();
    const char* state = revoked                       ? "revoked"
                        : left < absl::ZeroDuration() ? "expired"
                        : left < kExpiryWarning       ? "expiring"
                                                      : "valid";
    table.AddRow({holder.serial, RoleName(holder.role), holder.name, FormatUtc(holder.expires),
                  state, holder.nodes});
  }
  return Print(table.Render(WantsColour(STDOUT_FILENO))) ? absl::OkStatus()
                                                         : ErrnoStatus("standard output");
}

absl::StatusOr<std::vector<std::string>> CertifiedNodes(Role role, const IssueOptions& options) {
  if (role != Role::kNode) {
    if (!options.nodes && !options.each) return std::vector<std::string>();
    return absl::InvalidArgumentError("--nodes and --each are only for --role node");
  }
  ASSIGN_OR_RETURN(std::vector<std::string> nodes, ExpandHostList(options.nodes.value_or("")));
  if (nodes.empty()) {
    return absl::InvalidArgumentError("--role node needs --nodes, the nodes it may report for");
  }
  return nodes;
}

absl::StatusOr<Holder> IssueOne(const Authority& authority, Holder holder,
                                const std::vector<std::string>& nodes, const std::string& path) {
  holder.nodes = CompressHostList(nodes);
  if (holder.nodes.size() > kMaxCertifiedListBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a certificate's host list holds at most ",
                                                   kMaxCertifiedListBytes,
                                                   " characters; use --each"));
  }
  if (holder.name.empty()) {
    holder.name =
        nodes.size() == 1 ? nodes[0].substr(0, kMaxHolderNameBytes) : RoleName(holder.role);
  }
  // Old credentials may be renewed in place, but a slip must not cost the authority's key.
  if (struct stat info{};
      stat(path.c_str(), &info) == 0 &&
      (!S_ISREG(info.st_mode) || (info.st_size > 0 && !LoadCredentials(path).ok()))) {
    return absl::AlreadyExistsError(absl::StrCat(path, " exists and is not a credentials file"));
  }
  return authority.Issue(holder, path);
}

absl::StatusOr<Holder> FindTarget(const Authority& authority, const std::vector<Holder>& issued,
                                  const std::string& target) {
  for (const Holder& holder : issued) {
    if (absl::EqualsIgnoreCase(holder.serial, target)) return holder;
  }
  const absl::StatusOr<Credentials> credentials = LoadCredentials(target);
  if (absl::IsNotFound(credentials.status())) {
    return absl::NotFoundError(absl::StrCat("'", Excerpt(target),
                                            "' is neither a file nor a serial that was issued "
                                            "here; see 'vitals-collector revoke --list'"));
  }
  RETURN_IF_ERROR(credentials.status());
  const Certificate certificate = CertificateFromPem(credentials->certificate);
  if (X509_verify(certificate.get(), authority.keys().key.get()) != 1) {
    return absl::InvalidArgumentError(absl::StrCat(target, " comes from another authority"));
  }
  return ReadHolder(certificate.get());
}

// A certificate that other nodes share is never revoked by a node's name: they would be cut off.
absl::StatusOr<std::vector<Holder>> FindByNodes(const std::vector<Holder>& issued,
                                                const std::string& host_list) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(host_list));
  const absl::flat_hash_set<std::string> wanted(names.begin(), names.end());
  const auto is_wanted = [&](const std::string& node) { return wanted.contains(node); };
  std::vector<Holder> found;
  for (const Holder& holder : issued) {
    ASSIGN_OR_RETURN(const std::vector<std::string> nodes, ExpandHostList(holder.nodes));
    if (absl::c_none_of(nodes, is_wanted)) continue;
    if (absl::c_all_of(nodes, is_wanted)) {
      found.push_back(holder);
    } else {
      Log("left ", holder.serial, " alone, since it is for all of ", Excerpt(holder.nodes));
    }
  }
  if (found.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no certificate was issued for just '", Excerpt(host_list), "'"));
  }
  return found;
}

}  // namespace

absl::Status IssueCommand(const Authority& authority, const IssueOptions& options) {
  const std::optional<Role> role = ParseRole(options.role);
  if (!role) return absl::InvalidArgumentError("--role is node, viewer or admin");
  ASSIGN_OR_RETURN(const std::vector<std::string> nodes, CertifiedNodes(*role, options));
  if (options.name.size() > kMaxHolderNameBytes || Printable(options.name) != options.name) {
    return absl::InvalidArgumentError("--name is at most 64 printable characters");
  }
  const absl::StatusOr<absl::Duration> validity =
      options.valid_for.empty() ? kDefaultValidity : ParseDuration(options.valid_for);
  RETURN_IF_ERROR(Annotate(validity.status(), "--valid-for"));
  const Holder wanted = {.role = *role, .name = options.name, .expires = absl::Now() + *validity};

  std::vector<Holder> issued;
  if (options.each) {
    RETURN_IF_ERROR(MakeFolder(options.out, 0700));
    for (const std::string& node : nodes) {
      ASSIGN_OR_RETURN(
          issued.emplace_back(),
          IssueOne(authority, wanted, {node}, absl::StrCat(options.out, "/", node, ".pem")));
    }
  } else {
    ASSIGN_OR_RETURN(issued.emplace_back(), IssueOne(authority, wanted, nodes, options.out));
  }
  return PrintHolders(authority, issued);
}

absl::Status RevokeCommand(const Authority& authority, const RevokeOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<Holder> issued, authority.Issued());
  if (options.list) return PrintHolders(authority, issued);
  std::vector<Holder> chosen;
  if (options.nodes) {
    ASSIGN_OR_RETURN(chosen, FindByNodes(issued, *options.nodes));
  }
  for (const std::string& target : options.targets) {
    ASSIGN_OR_RETURN(chosen.emplace_back(), FindTarget(authority, issued, target));
  }
  if (chosen.empty()) {
    return absl::InvalidArgumentError("name a credentials file, a serial or --nodes");
  }
  for (const Holder& holder : chosen) RETURN_IF_ERROR(authority.Revoke(holder));
  return PrintHolders(authority, chosen);
}

}  // namespace vitals
