#include "collector/view/offenders.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "checks/report/json.h"
#include "checks/report/standing.h"
#include "collector/view/csv.h"
#include "common/host_list.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace vitals {
namespace {

constexpr int kOffenderCodesShown = 3;

// The fields of a Gpu that a vendor asks for, after its identity.
constexpr const char* kVendorReadings[] = {"ecc_volatile_correctable",
                                           "ecc_volatile_uncorrectable",
                                           "ecc_aggregate_correctable",
                                           "ecc_aggregate_uncorrectable",
                                           "sram_threshold_exceeded",
                                           "remapped_rows_correctable",
                                           "remapped_rows_uncorrectable",
                                           "remap_pending",
                                           "remap_failure",
                                           "retired_pages_single_bit",
                                           "retired_pages_double_bit",
                                           "pcie_replays"};

std::string FailedOn(const v1::Offender& gpu) {
  return CompressHostList({gpu.failed_on().begin(), gpu.failed_on().end()});
}

std::vector<Table::Cell> OffenceCells(const v1::Offender& offender, absl::Time now) {
  const auto& codes = offender.codes();
  const int shown = std::min(codes.size(), kOffenderCodesShown);
  std::string causes = absl::StrJoin(codes.begin(), codes.begin() + shown, ", ");
  if (shown < codes.size()) absl::StrAppend(&causes, " +", codes.size() - shown);
  if (offender.failed_on_size() > 1 ||
      (offender.failed_on_size() == 1 && offender.failed_on(0) != offender.node())) {
    absl::StrAppend(&causes, "; in ", FailedOn(offender));
  }
  const absl::Duration age = now - absl::FromUnixMicros(offender.last_unix_us());
  return {{absl::StrCat(offender.unhealthy_incidents()),
           offender.unhealthy_incidents() > 0 ? Colour::kRed : Colour::kPlain},
          absl::StrCat(offender.incidents() - offender.unhealthy_incidents()),
          absl::StrCat(offender.drains()),
          absl::StrCat(offender.failed_jobs()),
          FormatAge(std::max(age, absl::ZeroDuration())) + " ago",
          causes};
}

void AddFact(const char* name, const std::string& value, Table* table) {
  if (!value.empty()) table->AddRow({name, value});
}

std::string EpisodeText(const v1::Episode& episode) {
  const v1::Finding& finding = episode.finding();
  std::vector<std::string> facts = {episode.end_unix_us() == 0 ? "still stands"
                                    : episode.end_unix_us() == episode.first_unix_us()
                                        ? "over"
                                        : "until " + WholeSecond(episode.end_unix_us())};
  if (!episode.driver_version().empty()) facts.push_back("driver " + episode.driver_version());
  if (!episode.drains_unix_us().empty()) facts.emplace_back("drained the node");
  if (!episode.failed_jobs().empty()) {
    facts.push_back("failed job " + absl::StrJoin(episode.failed_jobs(), " and "));
  }
  std::string text = Printable(
      absl::StrCat("  ", WholeSecond(episode.first_unix_us()), "  ", VerdictName(finding.verdict()),
                   "  ", finding.code(), "  ", episode.node(), finding.device().empty() ? "" : " ",
                   finding.device(), "  (", absl::StrJoin(facts, ", "), ")"));
  absl::string_view message = finding.message();
  if (!finding.evidence().empty()) absl::ConsumeSuffix(&message, ": " + finding.evidence(0));
  absl::StrAppend(&text, "\n    ", Printable(message), "\n");
  for (const std::string& line : finding.evidence()) {
    absl::StrAppend(&text, "    | ", Printable(line), "\n");
  }
  return text;
}

std::string WhereGpuIs(const v1::GpuHistory& history, const std::string& node) {
  if (history.removed())
    return absl::StrCat("no longer seen; was ", history.node(), " ", history.device());
  return history.node() == node ? history.device()
                                : absl::StrCat("now ", history.node(), " ", history.device());
}

std::string FaultyGpuText(const v1::GpuHistory& history, const std::string& node) {
  const v1::Gpu& gpu = history.gpu();
  Table facts;
  AddFact("product", gpu.product_name(), &facts);
  AddFact("serial", gpu.serial(), &facts);
  AddFact("uuid", gpu.uuid(), &facts);
  AddFact("pci_bus_id", gpu.pci_bus_id(), &facts);
  AddFact("vbios", gpu.vbios_version(), &facts);
  for (const char* name : kVendorReadings) {
    const auto* field = v1::Gpu::descriptor()->FindFieldByName(name);
    if (v1::Gpu::GetReflection()->HasField(gpu, field)) {
      AddFact(name, JsonValue(gpu, *field, -1), &facts);
    }
  }
  std::string text =
      absl::StrCat("\nGPU: ", Printable(WhereGpuIs(history, node)), "\n", facts.Render(false, 2));
  for (const v1::Episode& episode : history.episodes()) text += "\n" + EpisodeText(episode);
  return text;
}

std::string EpisodeCsv(const v1::GpuHistory& history, const v1::Episode& episode) {
  const v1::Finding& finding = episode.finding();
  const bool none = finding.code().empty();
  return CsvCells({none ? history.node() : episode.node(),
                   none ? history.device() : finding.device(), history.gpu().uuid(),
                   history.gpu().serial(), history.gpu().vbios_version(), episode.driver_version(),
                   CsvTime(episode.first_unix_us()), CsvTime(episode.end_unix_us()),
                   none ? "" : VerdictName(finding.verdict()), finding.code(), finding.message(),
                   absl::StrJoin(finding.evidence(), " | ")}) +
         "\n";
}

}  // namespace

std::string WholeSecond(int64_t unix_us) {
  return FormatUtc(absl::FromUnixSeconds(unix_us / 1000000));
}

std::string OffendersText(const v1::OffendersAnswer& answer, absl::Time now, bool colour) {
  if (answer.offenders().empty()) return "no node or GPU has had a fault\n";
  Table nodes, gpus;
  for (const v1::Offender& offender : answer.offenders()) {
    const bool is_gpu = offender.kind() == "gpu";
    Table& table = is_gpu ? gpus : nodes;
    std::vector<std::string> titles = {"node"};
    std::vector<Table::Cell> cells = {offender.node()};
    if (is_gpu) {
      titles = {"GPU", "where"};
      cells = {offender.uuid(), absl::StrCat(offender.removed() ? "was " : "", offender.node(), " ",
                                             offender.device())};
    }
    titles.append_range(
        std::array{"unhealthy", "degraded", "drains", "failed jobs", "last", "causes"});
    if (table.empty()) table.AddHeader(titles);
    cells.append_range(OffenceCells(offender, now));
    table.AddRow(std::move(cells));
  }
  std::string text = absl::StrCat(nodes.Render(colour), nodes.empty() || gpus.empty() ? "" : "\n",
                                  gpus.Render(colour));
  if (answer.left_out() > 0) {
    absl::StrAppend(&text, "\n", answer.left_out(), " more; '--limit 0' shows all\n");
  }
  return text;
}

std::string OffenderCsv(const v1::Offender& offender) {
  return CsvCells({offender.kind(), offender.node(), offender.device(), offender.uuid(),
                   offender.serial(), absl::StrCat(offender.incidents()),
                   absl::StrCat(offender.unhealthy_incidents()), absl::StrCat(offender.drains()),
                   absl::StrCat(offender.failed_jobs()), CsvTime(offender.last_unix_us()),
                   absl::StrJoin(offender.codes(), " "), FailedOn(offender)}) +
         "\n";
}

std::string EvidenceText(const v1::EvidenceAnswer& answer) {
  Table facts;
  AddFact("hardware", answer.hardware(), &facts);
  AddFact("driver", answer.driver_version(), &facts);
  AddFact("CUDA", answer.cuda_version(), &facts);
  AddFact("kernel", answer.kernel_version(), &facts);
  AddFact("BIOS", answer.bios_version(), &facts);
  std::string text = absl::StrCat(Printable(answer.node()), "\n", facts.Render(false, 2));
  Table sound, adapters;
  for (const v1::GpuHistory& history : answer.gpus()) {
    const v1::Gpu& gpu = history.gpu();
    if (history.episodes().empty()) {
      if (sound.empty()) sound.AddHeader({"", "serial", "uuid", "vbios"});
      sound.AddRow({history.device(), gpu.serial(), gpu.uuid(), gpu.vbios_version()});
    } else {
      text += FaultyGpuText(history, answer.node());
    }
  }
  if (!answer.episodes().empty()) text += "\nFaults of other parts";
  for (const v1::Episode& episode : answer.episodes()) text += "\n" + EpisodeText(episode);
  if (!sound.empty()) text += "\nGPUs with no fault on record\n" + sound.Render(false, 2);
  for (const v1::EvidenceAnswer::Adapter& adapter : answer.adapters()) {
    if (adapters.empty()) adapters.AddHeader({"", "address", "board", "firmware"});
    adapters.AddRow(
        {adapter.name(), adapter.pci_address(), adapter.board_id(), adapter.firmware_version()});
  }
  if (!adapters.empty()) text += "\nAdapters\n" + adapters.Render(false, 2);
  if (answer.gpus().empty() && answer.episodes().empty()) text += "\nNo fault is on record.\n";
  return text;
}

std::string EvidenceCsv(const v1::EvidenceAnswer& answer) {
  std::string text =
      "node,device,uuid,serial,vbios,driver,first,end,verdict,code,message,evidence\n";
  for (const v1::GpuHistory& history : answer.gpus()) {
    if (history.episodes().empty()) text += EpisodeCsv(history, {});
    for (const v1::Episode& episode : history.episodes()) text += EpisodeCsv(history, episode);
  }
  for (const v1::Episode& episode : answer.episodes()) text += EpisodeCsv({}, episode);
  return text;
}

}  // namespace vitals
