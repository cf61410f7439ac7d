#include "checks/drain/proof.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <set>
#include <span>

#include "checks/check.h"
#include "checks/deep/peer_codes.h"
#include "checks/device.h"
#include "checks/drain/codes.h"

namespace vitals {
namespace {

enum class Part { kNone, kGpu, kLink, kAdapter, kMemory, kNccl, kLoopback };

// The first prefix that matches counts.
constexpr std::pair<const char*, Part> kParts[] = {
    {"gpu-driver-", Part::kNone},
    {"gpu-fabric-down", Part::kNone},
    {"gpu-fabric-joining", Part::kNone},
    {"gpu-leftover-", Part::kNone},
    {"gpu-", Part::kGpu},
    {"xid-", Part::kGpu},
    {"sxid-", Part::kGpu},
    {"nvlink-", Part::kGpu},
    {"pcie-", Part::kLink},
    {"peer-", Part::kLink},
    {"ib-", Part::kAdapter},
    {"nic-", Part::kAdapter},
    {"memory-error-", Part::kMemory},
    {"machine-check-", Part::kMemory},
    {"stream-", Part::kMemory},
    {"nccl-loopback-", Part::kLoopback},
    {"nccl-", Part::kNccl},
};

// For the codes that any kind of device can have. A figure of the whole node goes by its check.
constexpr std::pair<const char*, Part> kDeviceParts[] = {
    {"gpu", Part::kGpu},     {kAllGpus, Part::kGpu},    {"mlx", Part::kAdapter},
    {"numa", Part::kMemory}, {"stream", Part::kMemory}, {"nccl-loopback", Part::kLoopback},
    {"nccl", Part::kNccl},
};

Part FirstMatch(std::span<const std::pair<const char*, Part>> rows, absl::string_view text) {
  const auto row = absl::c_find_if(rows, [&](auto& r) { return absl::StartsWith(text, r.first); });
  return row == rows.end() ? Part::kNone : row->second;
}

Part PartOf(absl::string_view code, absl::string_view device) {
  if (absl::EndsWith(code, "-unexpected")) return Part::kNone;
  const Part part = FirstMatch(kParts, code);
  // Any other device on PCIe has no deep check.
  return part == Part::kLink ? FirstMatch(kDeviceParts, device) : part;
}

bool IsDeep(const v1::Finding& finding) {
  const Check* check = FindCheck(finding.check());
  return check != nullptr && check->deep;
}

bool IsOn(const v1::Validation& validation, const std::string& device_key) {
  return validation.device_key().empty() || device_key.empty() ||
         validation.device_key() == device_key;
}

bool StillFaulty(const v1::Validation& validation, const Findings& standing) {
  return absl::c_any_of(standing, [&](const v1::Finding& finding) {
    return finding.verdict() == v1::UNHEALTHY && finding.check() != kHoldCheck &&
           !finding.imported() && finding.code() == validation.code() &&
           IsOn(validation, finding.device_key());
  });
}

// Whether the check gave a figure for the device or, if that is not known, for every GPU.
bool Exercised(const v1::Report& report, const std::string& check, const v1::Validation& what) {
  // One taken under a limit, or over some of the GPUs, does not answer these.
  const bool must_be_judged =
      absl::EndsWith(what.code(), "-slow") || absl::StartsWith(check, "nccl");
  const auto measured = [&](const std::string& key) {
    return absl::c_any_of(report.measurements(), [&](const v1::Measurement& figure) {
      return figure.check() == check && (!must_be_judged || figure.not_judged().empty()) &&
             (key.empty() || figure.device_key() == key || figure.device() == key);
    });
  };
  // A bridge, "gpu3/up1", is tested through the device below it.
  const std::string name = what.device().substr(0, what.device().find('/'));
  const bool has_address = !what.device_key().empty() && name == what.device() &&
                           name != kAllGpus && !absl::StartsWith(what.device_key(), "gpu");
  if (check == "ib-write") return measured(has_address ? what.device_key() : name);
  if (!absl::StartsWith(check, "gpu-")) return measured("");
  // A GPU that has gone proves nothing by its siblings, but an NVSwitch is tested through them.
  if (has_address && !absl::StartsWith(what.code(), "sxid-")) return measured(what.device_key());
  const bool named_one_is_there =
      !absl::StartsWith(name, "gpu") || FindGpu(report, name) != nullptr;
  return named_one_is_there && !report.gpus().empty() &&
         absl::c_all_of(report.gpus(),
                        [&](const auto& gpu) { return measured(GpuDevice(gpu).key); });
}

// gpu-compute needs cuBLASLt, which a node may lack. The other checks are skipped when the device
// is busy or gone, and that proves nothing.
bool IsExcused(const v1::CheckRun& run, const v1::Validation& validation) {
  return run.state() == v1::CheckRun::SKIPPED && run.name() == "gpu-compute" &&
         !absl::StartsWith(validation.code(), run.name());
}

bool Proves(const v1::Report& report, const Findings& standing, const v1::Validation& validation) {
  for (const std::string& check : ProofChecks(validation.code(), validation.device())) {
    const auto run = absl::c_find_if(report.checks(), [&](auto& r) { return r.name() == check; });
    if (run == report.checks().end()) return false;
    if (IsExcused(*run, validation)) continue;
    const bool faulted = absl::c_any_of(standing, [&](const v1::Finding& finding) {
      return finding.check() == check && finding.verdict() >= v1::UNKNOWN && !finding.imported() &&
             IsOn(validation, finding.device_key());
    });
    if (run->state() != v1::CheckRun::RAN || faulted || !Exercised(report, check, validation)) {
      return false;
    }
  }
  return !StillFaulty(validation, standing);
}

void AddIfProvable(const v1::Validation& validation,
                   google::protobuf::RepeatedPtrField<v1::Validation>* list) {
  const auto same = [&](const v1::Validation& other) {
    return other.code() == validation.code() && other.device_key() == validation.device_key();
  };
  if (!ProofChecks(validation.code(), validation.device()).empty() &&
      absl::c_none_of(*list, same)) {
    *list->Add() = validation;
  }
}

v1::Finding HoldFinding(const Code& code, const std::string& message) {
  v1::Finding finding;
  finding.set_code(code.name);
  finding.set_verdict(code.verdict);
  finding.set_message(message);
  finding.set_action(code.action);
  finding.set_check(kHoldCheck);
  return finding;
}

}  // namespace

std::vector<std::string> ProofChecks(absl::string_view code, absl::string_view device) {
  switch (PartOf(code, device)) {
    case Part::kGpu:
      return {"gpu-bandwidth", "gpu-memory", "gpu-compute"};
    case Part::kAdapter:
      return {"ib-write"};
    case Part::kMemory:
      return {"stream"};
    case Part::kNccl:
      return {"nccl"};
    case Part::kLoopback:
      return {"nccl-loopback"};
    default:
      return {};
  }
}

v1::Validation ValidationOf(const v1::Finding& finding) {
  v1::Validation validation;
  validation.set_code(finding.code());
  validation.set_device(finding.device());
  validation.set_device_key(finding.device_key());
  return validation;
}

void NoteUnproven(const Findings& standing, v1::Hold* hold) {
  for (const v1::Finding& finding : standing) {
    if (finding.verdict() == v1::UNHEALTHY && !finding.imported() &&
        finding.check() != kHoldCheck) {
      AddIfProvable(ValidationOf(finding), hold->mutable_unproven());
    }
  }
}

void RequireValidation(const v1::Validation& validation, v1::Hold* hold) {
  AddIfProvable(validation, hold->mutable_validations());
}

void ApplyProof(const v1::Report& report, const Findings& standing, v1::Hold* hold) {
  if (report.origin() == v1::Report::IMPORT) return;
  const auto cleared = [&](const Code& own, const std::string& code, const std::string& key) {
    v1::Report clearing;
    *clearing.mutable_cleared() = report.cleared();
    v1::Finding finding = HoldFinding(own, "");
    finding.set_device_key(key);
    if (Ends(clearing, finding)) return true;
    finding.set_code(code);
    return Ends(clearing, finding);
  };
  const bool by_operator = report.origin() == v1::Report::CLEAR;
  const auto settled = [&](const v1::Validation& validation) {
    return by_operator ? cleared(DrainCode("validation-pending"), validation.code(),
                                 validation.device_key())
                       : Proves(report, standing, validation);
  };
  for (auto* list : {hold->mutable_validations(), hold->mutable_unproven()}) {
    list->erase(std::remove_if(list->begin(), list->end(), settled), list->end());
  }
  // Any clear shows that an operator has looked at the node.
  if (by_operator && !report.cleared().empty()) {
    hold->clear_waits_for_operator();
    hold->clear_drains_unix_us();
    hold->set_cleared(hold->cleared() || absl::c_any_of(report.cleared(), [](const auto& part) {
                        return part.codes().empty() && part.device_keys().empty();
                      }));
  }
}

std::vector<std::string> DueChecks(const v1::Hold& hold, const Findings& standing) {
  std::set<std::string> due;
  for (const v1::Finding& finding : standing) {
    if (finding.imported() || finding.check() == kHoldCheck || finding.verdict() < v1::UNKNOWN) {
      continue;
    }
    if (IsDeep(finding)) {
      due.insert(finding.check());
    } else if (FindCheck(finding.check()) != nullptr && finding.verdict() == v1::UNHEALTHY) {
      return {};
    }
  }
  for (const v1::Validation& validation : hold.validations()) {
    for (std::string& check : ProofChecks(validation.code(), validation.device())) {
      due.insert(std::move(check));
    }
  }
  return {due.begin(), due.end()};
}

Findings HoldFindings(const v1::Hold& hold, const Findings& standing) {
  Findings findings;
  for (const v1::Validation& validation : hold.validations()) {
    if (StillFaulty(validation, standing)) continue;
    v1::Finding finding = HoldFinding(
        DrainCode("validation-pending"),
        absl::StrCat("after ", validation.code(), ", want a pass of ",
                     absl::StrJoin(ProofChecks(validation.code(), validation.device()), ", ")));
    finding.set_device(validation.device());
    finding.set_device_key(validation.device_key());
    auto same = absl::c_find_if(findings, [&](auto& f) { return SameFinding(f, finding); });
    v1::Finding& kept = same == findings.end() ? *findings.Add() = finding : *same;
    kept.add_evidence(validation.code());
  }
  if (hold.waits_for_operator()) {
    *findings.Add() = HoldFinding(DrainCode("drained-repeatedly"), "it keeps being drained");
  }
  return findings;
}

void RestoreHold(const Findings& findings, v1::Hold* hold) {
  for (const v1::Finding& finding : findings) {
    if (finding.check() != kHoldCheck || finding.imported()) continue;
    if (finding.code() == DrainCode("drained-repeatedly").name) hold->set_waits_for_operator(true);
    for (const std::string& code : finding.evidence()) {
      v1::Validation validation = ValidationOf(finding);
      validation.set_code(code);
      RequireValidation(validation, hold);
    }
  }
}

}  // namespace vitals
