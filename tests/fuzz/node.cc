// What a node's probes read: /proc, /sys, the kernel's log, and the output of tools.
//
// An input's first line names a probe. Then come files, each under a line "==> PATH". The seeds
// together are a good node, and an input replaces only files that they have. An empty one is
// removed. "==> PATH -> TARGET" is a link, and tools/ holds what commands print.
#include <absl/strings/str_split.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "checks/check.h"
#include "checks/config/config.h"
#include "checks/config/toml.h"
#include "checks/judge.h"
#include "checks/occupancy.h"
#include "checks/report/standing.h"
#include "checks/site/site.h"
#include "checks/throughput/stream_plan.h"
#include "checks/utilization/sampler.h"
#include "common/files.h"
#include "tests/fuzz/support/fuzzer.h"

namespace vitals {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

// The probe's name is left in the entry with no path.
Files SplitFiles(absl::string_view input) {
  Files files;
  const std::vector<absl::string_view> parts = absl::StrSplit(input, "\n==> ");
  files[""] = std::string(parts[0]);
  for (size_t i = 1; i < parts.size(); ++i) {
    files.insert(
        std::pair<std::string, std::string>(absl::StrSplit(parts[i], absl::MaxSplits('\n', 1))));
  }
  return files;
}

// Starts no process.
class FuzzedMachine : public Machine {
 public:
  FuzzedMachine() : Machine(ScratchPath()) {
    for (const auto& seed : fs::directory_iterator(VITALS_SOURCE_DIR "/tests/fuzz/seeds/node")) {
      good_.merge(SplitFiles(ReadFile(seed.path()).value()));
    }
    good_.erase("");
    std::erase_if(good_, [&](const auto& file) {
      const std::pair<std::string, std::string> link = absl::StrSplit(file.first, " -> ");
      const fs::path path = fs::path(sysroot()) / link.first;
      fs::create_directories(path.parent_path());
      if (!link.second.empty()) fs::create_symlink(link.second, path);
      return !link.second.empty();
    });
    Replace({});
  }
  ~FuzzedMachine() override { fs::remove_all(sysroot()); }

  void Replace(const Files& files) {
    for (const auto& [name, good] : good_) {
      const auto given = files.find(name);
      const std::string& wanted = given == files.end() ? good : given->second;
      if (written_[name] == wanted) continue;
      const fs::path path = fs::path(sysroot()) / name;
      fs::remove(path);
      if (!wanted.empty()) std::ofstream(path, std::ios::binary) << wanted;
      written_[name] = wanted;
    }
  }

  // By the last argument. A command that has printed to "tools/stderr" fails.
  absl::StatusOr<Output> Run(absl::string_view, Command command) override {
    Output output = {.end = Output::End::kExited};
    output.out = written_["tools/" + fs::path(command.argv.back()).filename().string()];
    output.err = std::string(absl::StripPrefix(written_["tools/stderr"], "-"));
    output.code = output.err.size() % 8;
    return output;
  }

 private:
  Files good_;
  Files written_;
};

class FuzzedNode {
 public:
  FuzzedNode() {
    config_.set_nvidia_smi("/bin/true");
    config_.mutable_kernel_log()->set_path(machine_.sysroot() + "/kmsg");
    known_ = Read("gpu", ProbeOf("gpu"), 1000);
    Require(known_.gpus_size() == 2, known_.gpu_query().detail());
    // So that counters have a baseline.
    for (const char* check : {"gpu", "nvlink", "pcie", "infiniband"}) {
      v1::Report report = Read(check, ProbeOf(check), 1000);
      Judge(config_, &history_, &report);
    }
  }

  void Examine(const Files& files) {
    const std::string& name = files.at("");
    if (name == "utilization") return Sample(files);
    machine_.Replace(files);
    if (name == "stream") return Plan();
    if (name == "jobs") return (void)JobsWithSteps(machine_);
    if (Probe* probe = ProbeOf(name)) RunCheck(name, probe);
  }

 private:
  static Probe* ProbeOf(const std::string& name) {
    const Check* check = FindCheck(name);
    return name == "script" ? ProbeSite : check && !check->deep ? check->probe : nullptr;
  }

  v1::Report Read(const std::string& name, Probe* probe, double uptime_seconds) {
    v1::Report report;
    report.set_node("n1");
    report.set_origin(v1::Report::CHECK);
    report.set_uptime_seconds(uptime_seconds);
    ProbeContext context = {.machine = machine_, .config = config_, .check = name, .known = known_};
    const absl::Status status = probe(context, &report);
    v1::CheckRun& run = *report.add_checks();
    run.set_name(name);
    run.set_state(status.ok() ? v1::CheckRun::RAN : v1::CheckRun::ERROR);
    return report;
  }

  void RunCheck(const std::string& name, Probe* probe) {
    v1::Report report = Read(name, probe, 1030);
    v1::History history = history_;
    Judge(config_, &history, &report);
    RequireSoundReport(report);

    // What `learn` prints must load.
    const Check* check = FindCheck(name);
    if (check == nullptr || check->learn == nullptr) return;
    v1::Config learnt;
    check->learn(report, &learnt);
    RequireOk(ParseConfig(PrintToml(learnt), "").status(), PrintToml(learnt));
  }

  void Sample(const Files& files) {
    UtilizationSampler sampler(machine_);
    v1::Report report;
    machine_.Replace({});
    sampler.Sample(absl::Seconds(10), &report);
    machine_.Replace(files);
    sampler.Sample(absl::Hours(1), &report);
    for (const v1::Measurement& share : report.measurements()) {
      Require(share.value() >= 0 && share.value() <= 100, share.name());
    }
  }

  void Plan() {
    const absl::StatusOr<StreamPlan> plan = PlanStream(machine_, {0, 1, 2, 3}, {});
    if (!plan.ok()) return;
    for (const StreamPlan::Node& node : plan->nodes) {
      Require(!node.cpus.empty() && node.thread_bytes % kStreamBlockBytes == 0);
    }
  }

  FuzzedMachine machine_;
  v1::Config config_ = StrictConfig();
  v1::Report known_;
  v1::History history_;
};

}  // namespace

void FuzzOne(absl::string_view input) {
  static FuzzedNode node;
  node.Examine(SplitFiles(input));
}

// Changes one file, and leaves the frame whole.
bool MutateInput(std::string* input, std::mt19937& random) {
  constexpr const char* kEdges[] = {"0",   "-1",  "4294967295", "18446744073709551615",
                                    "nan", "inf", "1e308",      "0x"};
  Files files = SplitFiles(*input);
  if (files.size() < 2) return false;
  std::string& text = std::next(files.begin(), 1 + random() % (files.size() - 1))->second;
  const size_t number = text.find_first_of("0123456789", random() % (text.size() + 1));
  if (number != std::string::npos && random() % 4 == 0) {
    text.replace(number, text.find_first_not_of("0123456789.", number) - number,
                 kEdges[random() % std::size(kEdges)]);
  } else {
    text = random() % 50 == 0 ? "" : MutateBytes(text);
  }
  input->clear();
  for (const auto& [path, contents] : files) {
    absl::StrAppend(input, path.empty() ? "" : "\n==> " + path + "\n", contents);
  }
  return true;
}

}  // namespace vitals
