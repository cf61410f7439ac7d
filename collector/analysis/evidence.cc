// What a vendor wants for a return.
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "checks/device.h"
#include "collector/analysis/offenders.h"
#include "common/text.h"

namespace vitals {
namespace {

bool IsNamed(const v1::Gpu& gpu, absl::string_view name) {
  return !name.empty() && (absl::EqualsIgnoreCase(gpu.uuid(), name) || gpu.serial() == name);
}

void DescribeMachine(const v1::Report& gpus, const v1::Report& host, v1::EvidenceAnswer* answer) {
  answer->set_driver_version(gpus.driver_version());
  answer->set_cuda_version(gpus.cuda_version());
  answer->set_kernel_version(host.host().kernel_version());
  answer->set_bios_version(host.host().bios_version());
  for (const v1::IbPort& port : (host.has_infiniband() ? host : gpus).infiniband().ports()) {
    if (port.number() > 1) continue;
    v1::EvidenceAnswer::Adapter& adapter = *answer->add_adapters();
    adapter.set_name(port.adapter());
    adapter.set_pci_address(port.pci_address());
    adapter.set_board_id(port.board_id());
    adapter.set_firmware_version(port.firmware_version());
  }
}

// Those that the node shows now, and then those that have failed in it and that it does not.
void ListGpus(const AnalysisIndex& index, const v1::NodeHistory& node, const v1::Report& newest,
              v1::EvidenceAnswer* answer) {
  for (const v1::Gpu& gpu : newest.gpus()) {
    if (gpu.uuid().empty() || (!gpu.error().empty() && index.gpus().contains(gpu.uuid()))) continue;
    v1::GpuHistory& present = *answer->add_gpus();
    present.set_node(node.node());
    present.set_device(GpuDevice(gpu).name);
    present.set_seen_unix_us(newest.time_unix_us());
    *present.mutable_gpu() = gpu;
  }
  for (const v1::Episode& episode : node.faults()) {
    const std::string& uuid = episode.finding().uuid();
    const auto known = index.gpus().find(uuid);
    if (known == index.gpus().end()) {
      *answer->add_episodes() = episode;
      answer->mutable_episodes()->rbegin()->set_node(node.node());
    } else if (std::ranges::none_of(answer->gpus(),
                                    [&](auto& listed) { return listed.gpu().uuid() == uuid; })) {
      *answer->add_gpus() = known->second;
    }
  }
}

void SortByStart(google::protobuf::RepeatedPtrField<v1::Episode>* episodes) {
  std::stable_sort(episodes->pointer_begin(), episodes->pointer_end(),
                   [](auto* a, auto* b) { return a->first_unix_us() < b->first_unix_us(); });
}

void AddGpuEpisodes(const AnalysisIndex& index, v1::EvidenceAnswer* answer) {
  absl::flat_hash_map<absl::string_view, v1::GpuHistory*> listed;
  for (v1::GpuHistory& gpu : *answer->mutable_gpus()) listed[gpu.gpu().uuid()] = &gpu;
  for (const auto& [name, node] : index.nodes()) {
    for (const v1::Episode& episode : node.faults()) {
      const auto gpu = listed.find(episode.finding().uuid());
      if (gpu != listed.end()) (*gpu->second->add_episodes() = episode).set_node(name);
    }
  }
  for (v1::GpuHistory& gpu : *answer->mutable_gpus()) SortByStart(gpu.mutable_episodes());
  SortByStart(answer->mutable_episodes());
}

template <typename Item, typename Test>
void KeepOnly(google::protobuf::RepeatedPtrField<Item>* items, Test test) {
  items->erase(std::remove_if(items->begin(), items->end(), std::not_fn(test)), items->end());
}

// False if nothing is left.
bool KeepDevice(const std::string& device, v1::EvidenceAnswer* answer) {
  const std::string address = NormalizePciAddress(device).value_or(device);
  KeepOnly(answer->mutable_gpus(), [&](const v1::GpuHistory& one) {
    return IsNamed(one.gpu(), device) ||
           (one.node() == answer->node() &&
            (one.device() == device || one.gpu().pci_address() == address));
  });
  KeepOnly(answer->mutable_adapters(), [&](const v1::EvidenceAnswer::Adapter& one) {
    return one.name() == device || one.pci_address() == address;
  });
  KeepOnly(answer->mutable_episodes(), [&](const v1::Episode& one) {
    return one.finding().device() == device || one.finding().device_key() == address;
  });
  return answer->gpus_size() + answer->adapters_size() + answer->episodes_size() > 0;
}

}  // namespace

absl::StatusOr<v1::EvidenceAnswer> GatherEvidence(const AnalysisIndex& index,
                                                  const v1::EvidenceQuery& query) {
  const v1::GpuHistory* named = nullptr;
  if (!index.nodes().contains(query.name())) {
    for (const auto& [uuid, gpu] : index.gpus()) {
      if (IsNamed(gpu.gpu(), query.name())) named = &gpu;
    }
    if (named == nullptr) {
      return absl::NotFoundError(absl::StrCat(
          "'", Excerpt(query.name()),
          "' is no node that has reported, and no UUID or serial of a GPU that has had a fault"));
    }
  }
  const v1::NodeHistory& node = index.Node(named != nullptr ? named->node() : query.name());
  const v1::Report newest = index.report_at()(node.gpus_position());
  v1::EvidenceAnswer answer;
  answer.set_node(node.node());
  answer.set_hardware(node.hardware());
  DescribeMachine(newest, index.report_at()(node.host_position()), &answer);
  ListGpus(index, node, newest, &answer);
  if (named != nullptr) {
    if (!KeepDevice(named->gpu().uuid(), &answer)) *answer.add_gpus() = *named;
  } else if (!query.device().empty() && !KeepDevice(query.device(), &answer)) {
    return absl::NotFoundError(
        absl::StrCat(node.node(), " has no device '", Excerpt(query.device()), "' on record"));
  }
  AddGpuEpisodes(index, &answer);
  return answer;
}

}  // namespace vitals
