#include "tests/peers/simulation/simulation.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <malloc.h>

#include <ctime>
#include <random>

#include "checks/judge.h"
#include "checks/report/categories.h"
#include "collector/fleet/node_state.h"
#include "collector/peers/peers.h"
#include "collector/view/incidents.h"

namespace vitals {
namespace {

constexpr int kStepSeconds = 300;
constexpr int kStepsPerDay = 86400 / kStepSeconds;
constexpr int kNever = 1 << 30;
constexpr int kGpus = 8;
constexpr double kRunNoise = 0.01;
constexpr double kDeviceNoise = 0.005;  // Fixed for each figure of each node, on top of the above.
constexpr char kPort[] = "mlx5_ib0";

enum class Type : uint8_t { kSwitched, kBridged, kCpu };
enum class Trouble : uint8_t { kNone, kSlow, kDrift, kFlap, kSwitchDown, kOldDriver };

struct Fault {
  Trouble trouble = Trouble::kNone;
  const Category* category = nullptr;
  std::string device;
  double loss = 0;  // For drift, by the last day.
  int start = kNever;
  int end = kNever;
  bool found = false;
  bool unhealthy = false;
};

struct SimulatedNode {
  std::string name;
  Type type = Type::kCpu;
  int daily_step = 0;  // When its deep checks run.
  uint64_t seed = 0;
  Fault fault;
  uint64_t link_downs = 0;
  v1::History history;
  v1::NodeState state;  // As the collector has it, with only the fleet's findings.
};

// The healthy figures of one type.
v1::Report ModelOf(Type type) {
  v1::Report report;
  const auto add = [&](const Category& category, const char* name, const std::string& device,
                       double value) -> v1::Measurement& {
    return *report.add_measurements() = MakeMeasurement(category, name, device, value);
  };
  for (const char* kernel : {"copy", "triad"}) {
    for (const char* device : {"numa0", "numa1"}) add(kCpuStream, kernel, device, 210000);
  }
  report.set_hardware("2x EPYC");
  if (type == Type::kCpu) return report;

  const bool switched = type == Type::kSwitched;
  report.set_hardware(switched ? "8x H100 SXM" : "8x A100 PCIe");
  report.set_driver_version("580.105.08");
  add(kAllReduce, "bus_bandwidth", "", switched ? 470 : 16);
  for (int i = 0; i < kGpus; ++i) {
    const std::string gpu = absl::StrCat("gpu", i);
    add(kHostToDevice, "bandwidth", gpu, switched ? 55 : 26);
    add(kDeviceToHost, "bandwidth", gpu, switched ? 54 : 25);
    add(kGpuMemoryBandwidth, "bandwidth", gpu, switched ? 3000 : 1700);
    add(kGpuCompute, "bf16", gpu, switched ? 700 : 250);
    add(kIbWriteGdr, "bandwidth", absl::StrCat("mlx5_ib", i), switched ? 390 : 190);
    for (int j = 0; j < kGpus; ++j) {
      if (i == j) continue;
      const double bridged = i / 2 == j / 2 ? 270 : i / 4 == j / 4 ? 25 : 18;
      add(kPeerToPeer, "bandwidth", gpu, switched ? 370 : bridged).set_peer(absl::StrCat("gpu", j));
    }
  }
  return report;
}

template <typename Work>
double SecondsOf(Work work) {
  const auto start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

class Simulation {
 public:
  Simulation(uint64_t seed, int nodes, int days)
      : random_(seed), steps_(days * kStepsPerDay), nodes_(nodes) {
    for (int i = 0; i < nodes; ++i) {
      nodes_[i] = {.name = absl::StrFormat("n%04d", i),
                   .type = i < nodes / 2       ? Type::kSwitched
                           : i < nodes * 4 / 5 ? Type::kBridged
                                               : Type::kCpu,
                   .daily_step = Pick(0, kStepsPerDay - 1),
                   .seed = random_()};
      nodes_[i].state.set_node(nodes_[i].name);
    }
    InjectFaults();
  }

  SimulationScore Run() {
    for (step_ = 0; step_ < steps_; ++step_) {
      for (SimulatedNode& node : nodes_) {
        const bool daily = step_ % kStepsPerDay == node.daily_step;
        if (daily) RunDeepChecks(node);
        if (daily || HasPortTrouble(node.fault)) RunPortCheck(node);
      }
      if (step_ % (kStepsPerDay / 2) == 0) GradeIncidents();
    }
    Finish();
    return score_;
  }

 private:
  int Pick(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }
  double Share(double least, double most) {
    return std::uniform_real_distribution(least, most)(random_);
  }
  int64_t Now() const { return (int64_t{1800000000} + step_ * kStepSeconds) * 1000000; }
  bool Active(const Fault& fault) const { return fault.start <= step_ && step_ < fault.end; }

  // The port is checked every five minutes, from just before its trouble to two hours after.
  bool HasPortTrouble(const Fault& fault) const {
    return fault.category == nullptr && fault.device == kPort && step_ + 1 >= fault.start &&
           step_ < fault.end + 24;
  }

  SimulatedNode& GoodNode(int among) {
    while (true) {
      SimulatedNode& node = nodes_[Pick(0, among - 1)];
      if (node.fault.trouble == Trouble::kNone) return node;
    }
  }

  void SlowOneDevice(Trouble trouble, double loss, int start, int end) {
    SimulatedNode& node = GoodNode(static_cast<int>(nodes_.size()));
    constexpr const Category* kParts[] = {&kCpuStream,  &kHostToDevice,       &kPeerToPeer,
                                          &kGpuCompute, &kGpuMemoryBandwidth, &kIbWriteGdr};
    const Category* category = kParts[node.type == Type::kCpu ? 0 : Pick(0, 5)];
    const std::string device =
        category == &kCpuStream
            ? absl::StrCat("numa", Pick(0, 1))
            : absl::StrCat(category == &kIbWriteGdr ? "mlx5_ib" : "gpu", Pick(0, kGpus - 1));
    node.fault = {trouble, category, device, loss, start, end};
  }

  void InjectFaults() {
    const int count = static_cast<int>(nodes_.size());
    const int rack = std::min(32, count / 10);
    const int first = Pick(0, count / 2 - rack);
    const int outage = Pick(steps_ / 3, steps_ * 2 / 3);
    for (int i = first; i < first + rack; ++i) {
      nodes_[i].fault = {Trouble::kSwitchDown, nullptr, kPort, 0, outage, outage + kStepsPerDay};
      rack_.push_back(nodes_[i].name);
    }
    for (int i = 0; i < count / 20; ++i) {
      const int start = i % 5 == 1 ? 0 : Pick(0, steps_ - 6 * kStepsPerDay);
      SlowOneDevice(Trouble::kSlow, Share(0.08, 0.5), start,
                    i % 3 == 0 ? start + 3 * kStepsPerDay : kNever);
    }
    for (int i = 0; i < count / 100; ++i) {
      SlowOneDevice(Trouble::kDrift, Share(0.08, 0.15), Pick(0, steps_ / 3), kNever);
    }
    for (int i = 0; i <= count / 500; ++i) {
      const int start = Pick(kStepsPerDay, steps_ - 3 * kStepsPerDay);
      GoodNode(count).fault = {Trouble::kFlap, nullptr, kPort, 0, start, start + kStepsPerDay / 4};
      GoodNode(count / 2).fault = {Trouble::kOldDriver, nullptr, "", 0, start, kNever};
    }
  }

  double LossOf(const Fault& fault, const v1::Measurement& figure) const {
    if (!Active(fault) || fault.category == nullptr) return 0;
    // A GPU's PCIe link slows both directions, and its NVLinks slow the all-reduce.
    const bool touched =
        figure.category() == kAllReduce.name
            ? fault.category == &kPeerToPeer
            : (figure.device() == fault.device || figure.peer() == fault.device) &&
                  (figure.category() == fault.category->name ||
                   (fault.category == &kHostToDevice && figure.category() == kDeviceToHost.name));
    if (!touched) return 0;
    if (fault.trouble == Trouble::kSlow) return fault.loss;
    return fault.loss * (step_ - fault.start) / (steps_ - fault.start);
  }

  void RunDeepChecks(const SimulatedNode& node) {
    v1::Report report = models_[static_cast<int>(node.type)];
    report.set_node(node.name);
    report.set_origin(v1::Report::DAEMON);
    if (node.fault.trouble == Trouble::kOldDriver && Active(node.fault)) {
      report.set_driver_version("570.86.15");
    }
    std::mt19937_64 own(node.seed);
    std::normal_distribution<double> device(1, kDeviceNoise), run(1, kRunNoise);
    for (v1::Measurement& figure : *report.mutable_measurements()) {
      figure.set_value(figure.value() * device(own) * run(random_) *
                       (1 - LossOf(node.fault, figure)));
    }
    score_.figures += report.measurements_size();
    std::vector<std::string> changed;
    score_.judging_seconds += SecondsOf([&] {
      peers_->Observe(report, Now());
      changed = peers_->Settle();
    });
    for (const std::string& name : changed) {
      SimulatedNode& other = nodes_[std::stoi(name.substr(1))];
      v1::Action action;
      action.set_kind(v1::Action::FLEET_FINDINGS);
      *action.mutable_findings() = peers_->FindingsOf(name);
      ApplyToNode(action, {1, Now()}, &other.state);
      Grade(other.state.fleet_findings(), other);
    }
  }

  // Judged by the node's own rules.
  void RunPortCheck(SimulatedNode& node) {
    const bool down = node.fault.trouble == Trouble::kSwitchDown && Active(node.fault);
    if (down && step_ == node.fault.start) ++node.link_downs;
    if (node.fault.trouble == Trouble::kFlap && Active(node.fault)) node.link_downs += Pick(0, 1);
    v1::Report report;
    report.set_origin(v1::Report::DAEMON);
    report.set_time_unix_us(Now() + Pick(0, kStepSeconds - 1) * int64_t{1000000});
    report.set_boot_id("boot");
    report.set_uptime_seconds(86400 + step_ * kStepSeconds);
    v1::CheckRun& run = *report.add_checks();
    run.set_name("infiniband");
    run.set_state(v1::CheckRun::RAN);
    v1::IbPort& port = *report.mutable_infiniband()->add_ports();
    port.set_adapter(kPort);
    port.set_number(1);
    port.set_role(v1::IbPort::DATA);
    port.set_link_layer("InfiniBand");
    port.set_state(down ? "DOWN" : "ACTIVE");
    port.set_physical_state(down ? "Polling" : "LinkUp");
    port.set_rate_gbps(400);
    port.set_was_up(down);
    v1::IbPort::Counter& counter = *port.add_counters();
    counter.set_name("link_downed");
    counter.set_value(node.link_downs);
    Judge(config_, &node.history, &report);
    ApplyReport(report, node.history.mutable_standing());
    Grade(node.history.standing(), node);
  }

  static bool IsAbout(const v1::Finding& finding, const Fault& fault) {
    return finding.device().substr(0, finding.device().find(':')) == fault.device;
  }

  void Grade(const Findings& findings, SimulatedNode& node) {
    Fault& fault = node.fault;
    // A repair shows at the next daily run.
    const bool faulty = fault.start <= step_ && step_ < fault.end + kStepsPerDay;
    for (const v1::Finding& finding : findings) {
      if (!faulty && finding.verdict() == v1::UNHEALTHY) condemned_.insert(node.name);
      if (!faulty || !IsAbout(finding, fault)) {
        mistaken_.try_emplace({node.name, finding.device()}, finding.message());
      } else if (fault.trouble != Trouble::kFlap || finding.code() == "ib-port-flapping") {
        fault.found = true;
        fault.unhealthy |= finding.verdict() == v1::UNHEALTHY;
      }
    }
  }

  void GradeIncidents() {
    std::vector<v1::NodeSummary> summaries;
    for (const SimulatedNode& node : nodes_) {
      v1::NodeSummary& summary = summaries.emplace_back();
      summary.set_node(node.name);
      summary.set_verdict(v1::DEGRADED);
      *summary.mutable_findings() = node.history.standing();
      summary.mutable_findings()->MergeFrom(node.state.fleet_findings());
    }
    for (const v1::Incident& incident : FindIncidents(summaries)) {
      if (absl::c_equal(incident.nodes(), rack_)) {
        score_.shared_cause_found = true;
      } else {
        other_incidents_.insert(incident.first_unix_us());
      }
    }
  }

  void Finish() {
    for (const SimulatedNode& node : nodes_) {
      const Fault& fault = node.fault;
      if (fault.trouble == Trouble::kNone) continue;
      ++score_.faults;
      const std::string name = absl::StrCat(node.name, " ", fault.device, " ", fault.loss);
      if (!fault.found) score_.missed.push_back(name);
      if (fault.loss >= 0.3 && !fault.unhealthy) score_.spared.push_back(name);
      const auto about = [&](const v1::Finding& finding) { return IsAbout(finding, fault); };
      if (fault.end != kNever && (absl::c_any_of(node.state.fleet_findings(), about) ||
                                  absl::c_any_of(node.history.standing(), about))) {
        score_.uncleared.push_back(name);
      }
    }
    for (const auto& [device, message] : mistaken_) {
      score_.mistaken.push_back(absl::StrCat(device.first, " ", device.second, ": ", message));
    }
    score_.condemned.assign(condemned_.begin(), condemned_.end());
    score_.other_incidents = static_cast<int>(other_incidents_.size());
    std::string saved;
    score_.saving_seconds = SecondsOf([&] { saved = peers_->Save().SerializeAsString(); });
    score_.saved_bytes = std::ssize(saved);
    score_.restoring_seconds = SecondsOf([&] {
      v1::PeersState state;
      if (!state.ParseFromString(saved) || !Peers().Restore(state).ok()) std::abort();
    });
    const size_t heap_bytes = mallinfo2().uordblks;
    peers_.reset();
    score_.heap_bytes = static_cast<int64_t>(heap_bytes - mallinfo2().uordblks);
  }

  std::mt19937_64 random_;
  const int steps_;
  int step_ = 0;
  const v1::Config config_ = {};
  const v1::Report models_[3] = {ModelOf(Type::kSwitched), ModelOf(Type::kBridged),
                                 ModelOf(Type::kCpu)};
  std::vector<SimulatedNode> nodes_;
  std::vector<std::string> rack_;
  std::unique_ptr<Peers> peers_ = std::make_unique<Peers>();
  std::map<std::pair<std::string, std::string>, std::string> mistaken_;
  std::set<std::string> condemned_;
  std::set<int64_t> other_incidents_;
  SimulationScore score_;
};

}  // namespace

SimulationScore Simulate(uint64_t seed, int nodes, int days) {
  return Simulation(seed, nodes, days).Run();
}

}  // namespace vitals
