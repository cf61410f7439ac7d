// Gives a collector the recent past of a simulated fleet of 8-GPU nodes, and lists its samples.
//
//   history_simulator NODES ROUNDS HOST:PORT CREDENTIALS REPORT.json SAMPLES.csv
//
// Each node has the records of the report, and sends what a daemon does in each round of 30 s: one
// report of its checks with 8 samples, and three of 13 samples. Job 1 fails on all nodes, just
// after every tenth has had a GPU fall off the bus. Job 2 runs on all, in three phases, and is slow
// on node 7. Before either, each node has one deep run.
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <random>

#include "agent/uplink/link.h"
#include "checks/report/categories.h"
#include "checks/report/codec.h"
#include "checks/report/json.h"
#include "common/files.h"
#include "common/program.h"
#include "common/status.h"

namespace vitals {
namespace {

constexpr int kVariants = 2000;
constexpr int kReportsPerMessage = 500;
constexpr int kSlowNode = 7;
constexpr int64_t kSecondUs = 1000000;
constexpr const char* kPhases[] = {"load", "train", "checkpoint"};

// Packing each report would take minutes. But every node's reports have their numbers in the same
// places, so the packed numbers of one serve for any.
struct Variant {
  std::string values;
  std::vector<std::string> rows;  // "resource,value".
};

class History {
 public:
  History(int nodes, v1::Report records, const std::string& csv)
      : nodes_(nodes), records_(std::move(records)), csv_(csv) {
    records_.clear_id();
    records_.clear_job();
    records_.set_origin(v1::Report::DAEMON);
    for (v1::CheckRun& run : *records_.mutable_checks()) run.add_covered();
    csv_ << "nodeID,Training_phase,Resource,utilization\n";
  }

  absl::Status Send(Link& link, int rounds) {
    link_ = &link;
    int64_t time = absl::ToUnixMicros(absl::Now()) - rounds * 30 * kSecondUs;
    RETURN_IF_ERROR(SendPast(time));
    const std::vector<Variant> samples = Variants([&](int node) { return Sample(node); });
    const std::vector<Variant> checks = Variants([&](int node) { return Checks(node, 1900); });
    const std::vector<Variant> slow = Variants([&](int node) { return Checks(node, 1300); });
    v1::Phase last;
    for (int round = 0; round < rounds; ++round) {
      const std::string phase = kPhases[round * std::size(kPhases) / rounds];
      if (phase != last.name()) RETURN_IF_ERROR(MarkPhase(phase, time, &last));
      for (int step = 0; step < 4; ++step) {
        for (int node = 1; node <= nodes_; ++node) {
          const auto& pool = step < 3 ? samples : node == kSlowNode ? slow : checks;
          RETURN_IF_ERROR(Repeat(node, step == 3, pool[random_() % pool.size()], time, phase));
        }
        if (step < 3) time += 10 * kSecondUs - (step == 2);
      }
      ++time;
    }
    return Flush();
  }

 private:
  static std::string Name(int node) { return absl::StrFormat("gpu%04d", node); }

  void AddShares(const char* resource, int devices, v1::Report* report) {
    for (int i = 0; i < devices; ++i) {
      *report->add_measurements() =
          MakeMeasurement(kUtilization, resource, devices > 1 ? absl::StrCat(resource, i) : "",
                          static_cast<double>(random_() % 1001) / 10);
    }
  }

  v1::Report Sample(int node) {
    v1::Report report;
    report.set_node(Name(node));
    report.set_origin(v1::Report::SAMPLE);
    report.set_boot_id(records_.boot_id());
    report.set_hardware(records_.hardware());
    for (const auto& [resource, devices] :
         {std::pair("cpu", 1), {"memory", 1}, {"io", 2}, {"network", 9}}) {
      AddShares(resource, devices, &report);
    }
    return report;
  }

  v1::Report Records(int node) const {
    v1::Report report = records_;
    report.set_node(Name(node));
    for (v1::Gpu& gpu : *report.mutable_gpus()) {
      gpu.set_uuid(absl::StrFormat("GPU-%08d-0000-4000-8000-%012d", node, gpu.index()));
      gpu.set_serial(absl::StrFormat("%012d%d", node, gpu.index()));
    }
    return report;
  }

  v1::Report Checks(int node, int clock_mhz) {
    v1::Report report = Records(node);
    for (v1::Gpu& gpu : *report.mutable_gpus()) {
      gpu.set_gpu_util_percent(90 + random_() % 11);
      gpu.set_sm_clock_mhz(clock_mhz + random_() % 6 * 15);
      gpu.set_power_draw_watts(600 + static_cast<double>(random_() % 10000) / 100);
      gpu.set_temperature_celsius(60 + random_() % 10);
      gpu.set_memory_temperature_celsius(60 + random_() % 10);
      gpu.set_memory_used_bytes((70000 + random_() % 4096) << 20);
    }
    AddShares("gpu", 8, &report);
    return report;
  }

  // Every dictionary of a kind is made of the same numbers.
  Dictionary DictionaryOf(int node, bool checks) {
    const auto state = std::exchange(random_, {});
    const v1::Report report = checks ? Checks(node, 1900) : Sample(node);
    random_ = state;
    return SplitReport::Of(report)->MakeDictionary();
  }

  std::vector<Variant> Variants(const std::function<v1::Report(int)>& make) {
    const Dictionary dictionary = DictionaryOf(1, !make(1).gpus().empty());
    std::vector<Variant> variants(kVariants);
    for (Variant& variant : variants) {
      const v1::Report report = make(1);
      variant.values = SplitReport::Of(report)->Pack(dictionary, 0).values();
      for (const v1::Measurement& sample : report.measurements()) {
        variant.rows.push_back(absl::StrCat(sample.name(), ",", FormatNumber(sample.value())));
      }
    }
    return variants;
  }

  absl::Status Repeat(int node, bool checks, const Variant& variant, int64_t time,
                      const std::string& phase) {
    std::string& id = dictionary_ids_[{node, checks}];
    if (id.empty()) {
      const Dictionary dictionary = DictionaryOf(node, checks);
      id = dictionary.id();
      message_.add_dictionaries(dictionary.serialized());
    }
    v1::Report head;
    head.set_time_unix_us(time);
    head.set_verdict(v1::HEALTHY);
    head.set_job("2");
    head.set_retention(v1::Report::ROUTINE);
    v1::PackedReport packed;
    packed.set_dictionary_id(id);
    packed.set_values(variant.values);
    packed.set_head(head.SerializeAsString());
    const std::string start = absl::StrCat(Name(node), ",", phase, ",");
    for (const std::string& row : variant.rows) csv_ << start << row << '\n';
    return Queue(std::move(packed));
  }

  absl::Status MarkPhase(const std::string& name, int64_t time, v1::Phase* last) {
    v1::Report report;
    report.set_origin(v1::Report::NOTICE);
    report.set_job("2");
    if (!last->name().empty()) (*report.add_phases() = *last).set_end_unix_us(time);
    last->set_name(name);
    last->set_start_unix_us(time);
    *report.add_phases() = *last;
    for (int node = 1; node <= nodes_; ++node) {
      report.set_node(Name(node));
      RETURN_IF_ERROR(Pack(report, time));
    }
    return absl::OkStatus();
  }

  // `end` is 0 for a prolog.
  absl::Status RunHook(int node, const std::string& id, int64_t start, int64_t end) {
    v1::Report report = Records(node);
    report.set_origin(end == 0 ? v1::Report::PROLOG : v1::Report::EPILOG);
    report.set_job(id);
    v1::Job& job = *report.add_jobs();
    job.set_id(id);
    job.set_start_unix_us(start);
    job.set_end_unix_us(end);
    job.set_failed(end != 0);
    if (end != 0 && node % 10 == 0) {
      v1::Finding& finding = *report.add_findings();
      finding.set_check("kernel-log");
      finding.set_code("xid-79");
      finding.set_verdict(v1::UNHEALTHY);
      finding.set_device("gpu3");
      finding.set_device_key(report.gpus(3).pci_address());
      finding.set_message("The GPU has fallen off the bus");
      finding.add_evidence("NVRM: Xid (PCI:0000:40:00): 79, GPU has fallen off the bus.");
    }
    return Pack(report, std::max(start, end));
  }

  absl::Status SendPast(int64_t until) {
    const int64_t start = until - 7200 * kSecondUs;
    std::normal_distribution noise(1.0, 0.01);
    for (int node = 1; node <= nodes_; ++node) {
      v1::Report deep = Records(node);
      deep.add_checks()->set_name(kHostToDevice.check);
      deep.mutable_checks()->rbegin()->set_state(v1::CheckRun::RAN);
      for (const v1::Gpu& gpu : deep.gpus()) {
        const bool slow = node % 100 == 1 && gpu.index() == 5;
        v1::Measurement& figure = *deep.add_measurements() =
            MakeMeasurement(kHostToDevice, "bandwidth", absl::StrCat("gpu", gpu.index()),
                            (slow ? 44 : 55) * noise(random_));
        figure.set_method("vitals");
        figure.set_device_key(gpu.pci_address());
        figure.set_uuid(gpu.uuid());
      }
      RETURN_IF_ERROR(Pack(deep, start - 60 * kSecondUs));
      RETURN_IF_ERROR(RunHook(node, "1", start, 0));
      RETURN_IF_ERROR(RunHook(node, "1", start, until - 3600 * kSecondUs));
      RETURN_IF_ERROR(RunHook(node, "2", until, 0));
    }
    return absl::OkStatus();
  }

  absl::Status Pack(v1::Report report, int64_t time) {
    report.set_time_unix_us(time);
    ASSIGN_OR_RETURN(const SplitReport split, SplitReport::Of(std::move(report)));
    const Dictionary dictionary = split.MakeDictionary();
    message_.add_dictionaries(dictionary.serialized());
    return Queue(split.Pack(dictionary, 0));
  }

  absl::Status Queue(v1::PackedReport packed) {
    packed.set_sequence(++sequence_);
    *message_.add_reports() = std::move(packed);
    return message_.reports_size() < kReportsPerMessage ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    message_.set_spool_id("0123456789abcdef01234567");
    ASSIGN_OR_RETURN(const auto answer, link_->Exchange(message_, absl::Minutes(1)));
    message_.Clear();
    if (answer.ack().refusals().empty()) return absl::OkStatus();
    return absl::InternalError(answer.ack().refusals(0).reason());
  }

  const int nodes_;
  v1::Report records_;
  std::ofstream csv_;
  Link* link_ = nullptr;
  std::minstd_rand random_{1};
  std::map<std::pair<int, bool>, std::string> dictionary_ids_;
  v1::Upstream message_;
  uint64_t sequence_ = 0;
};

absl::Status SimulateHistory(const std::vector<std::string>& arguments) {
  int nodes = 0, rounds = 0;
  if (arguments.size() != 6 || !absl::SimpleAtoi(arguments[0], &nodes) ||
      !absl::SimpleAtoi(arguments[1], &rounds)) {
    return absl::InvalidArgumentError(
        "give NODES ROUNDS HOST:PORT CREDENTIALS REPORT.json SAMPLES.csv");
  }
  ASSIGN_OR_RETURN(const std::string json, ReadFile(arguments[4]));
  v1::Report records;
  RETURN_IF_ERROR(FromJson(json, &records));
  Link link;
  RETURN_IF_ERROR(link.Open(arguments[2], arguments[3]));
  return History(nodes, std::move(records), arguments[5]).Send(link, rounds);
}

}  // namespace
}  // namespace vitals

int main(int argc, char** argv) {
  vitals::InitProgram("history_simulator");
  const absl::Status status = vitals::SimulateHistory({argv + 1, argv + argc});
  if (!status.ok()) vitals::Log(status.message());
  return status.ok() ? 0 : vitals::kExitUnknown;
}
