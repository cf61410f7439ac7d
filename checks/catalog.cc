#include "checks/catalog.h"

#include <absl/strings/str_cat.h>

#include "checks/deep/codes.h"
#include "checks/deep/peer_codes.h"
#include "checks/drain/codes.h"
#include "checks/fabric/codes.h"
#include "checks/gpu/codes.h"
#include "checks/host/codes.h"
#include "checks/import/codes.h"
#include "checks/kernel_log/codes.h"
#include "checks/pcie/codes.h"
#include "checks/site/codes.h"
#include "checks/throughput/codes.h"

namespace vitals {
namespace {

constexpr CodeGroup kCatalog[] = {
    {"Any check", kGeneralCodes},
    {"`gpu`", kGpuCodes},
    {"`infiniband` and `nvlink`", kFabricCodes},
    {"`pcie`", kPcieCodes},
    {"`kernel-log`", kKernelLogCodes},
    {"`host`", kHostCodes},
    {"Site checks", kSiteCodes},
    {"Deep GPU checks, and all measurements", kDeepCodes},
    {"`stream` and `ib-write`", kThroughputCodes},
    {"Hooks and draining", kDrainCodes},
    {"Imported logs", kImportCodes},
    {"Comparison across the fleet", kPeerCodes},
};

const Code* FindExactCode(absl::string_view name) {
  for (const CodeGroup& group : kCatalog) {
    for (const Code& code : group.codes) {
      if (name == code.name) return &code;
    }
  }
  return nullptr;
}

}  // namespace

absl::Span<const CodeGroup> Catalog() { return kCatalog; }

const Code* FindCode(absl::string_view name) {
  if (const Code* code = FindExactCode(name)) return code;
  const size_t number = name.find_last_not_of("0123456789") + 1;
  if (number == name.size()) return nullptr;
  return FindExactCode(absl::StrCat(name.substr(0, number), "N"));
}

}  // namespace vitals
