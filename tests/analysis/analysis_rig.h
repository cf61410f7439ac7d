// A real store and index with no servers, and the reports to feed them. All are synthetic.
#pragma once

#include <optional>

#include "collector/analysis/follower.h"
#include "tests/collector/rig.h"

namespace vitals {

inline absl::Status AlwaysWanted() { return absl::OkStatus(); }

inline int64_t Minute(double minutes) {
  return absl::ToUnixMicros(kTestStart + absl::Minutes(minutes));
}

class AnalysisRig : public Rig {
 public:
  AnalysisRig() { Attach(); }

  // What the follower has not saved is lost, as after kill -9.
  void Reopen() {
    follower.reset();
    EXPECT_OK(Restart());
    Attach();
  }

  // Delivers a report that was made, and arrives, so many minutes after the start.
  void At(double minutes, v1::Report report) {
    now = absl::FromUnixMicros(Minute(minutes));
    report.set_time_unix_us(Minute(minutes));
    Send({report});
  }

  void Act(double minutes, const std::string& action) {
    now = absl::FromUnixMicros(Minute(minutes));
    Record({Proto<v1::Action>(action)});
  }

  template <typename Work>
  auto Ask(Work work) {
    std::optional<std::invoke_result_t<Work, const AnalysisIndex&>> answer;
    EXPECT_OK(follower->Read(AlwaysWanted, [&](auto& index) { answer.emplace(work(index)); }));
    return *std::move(answer);
  }

  std::optional<Core> core;
  std::optional<IndexFollower> follower;

 private:
  void Attach() {
    core.emplace(*store, LogReader(*store, *ledger->dictionaries()), *fleet, nullptr,
                 [this] { return ledger->events_saved_through(); });
    follower.emplace(*core);
  }
};

// A daemon's report of a node whose GPUs have these UUIDs, in which every check passed.
inline v1::Report Healthy(const std::string& node, const Strings& uuids = {}) {
  auto report = Proto<v1::Report>(
      R"pb(origin: DAEMON boot_id: "first" driver_version: "580.1" retention: ROUTINE)pb");
  report.set_node(node);
  for (const char* check : {"gpu", "kernel-log", "host"}) {
    v1::CheckRun& run = *report.add_checks() = Proto<v1::CheckRun>("state: RAN covered {}");
    run.set_name(check);
  }
  for (const std::string& uuid : uuids) {
    const int index = report.gpus_size();
    v1::Gpu& gpu = *report.add_gpus();
    gpu.set_index(index);
    gpu.set_minor_number(index);
    gpu.set_pci_address(absl::StrCat("0000:0", index, ":00.0"));
    gpu.set_uuid(uuid);
    gpu.set_serial("serial-" + uuid);
  }
  return report;
}

// Adds a finding on one of the report's GPUs, or with -1 on the node.
inline v1::Report Failing(v1::Report report, const std::string& code, int gpu = -1,
                          v1::Verdict verdict = v1::UNHEALTHY) {
  v1::Finding& finding = *report.add_findings();
  finding.set_code(code);
  finding.set_verdict(verdict);
  finding.set_check(code.starts_with("xid") ? "kernel-log" : gpu >= 0 ? "gpu" : "host");
  if (code.starts_with("xid")) finding.add_evidence("NVRM: " + code);
  if (gpu < 0) return report;
  finding.set_device(absl::StrCat("gpu", gpu));
  finding.set_device_key(report.gpus(gpu).pci_address());
  finding.set_uuid(report.gpus(gpu).uuid());
  return report;
}

// A prolog's report if `end` is negative, else an epilog's. `more` is a Job in text format.
inline v1::Report Hook(v1::Report report, const std::string& id, double start, double end = -1,
                       const std::string& more = "") {
  report.set_origin(end < 0 ? v1::Report::PROLOG : v1::Report::EPILOG);
  report.set_job(id);
  v1::Job& job = *report.add_jobs() = Proto<v1::Job>(more);
  job.set_id(id);
  job.set_start_unix_us(Minute(start));
  if (end >= 0) job.set_end_unix_us(Minute(end));
  return report;
}

}  // namespace vitals
