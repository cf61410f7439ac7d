// Many nodes that send the same values to a collector, or by remote write to another store.
//
//   load_simulator FIRST LAST HOST:PORT CREDENTIALS
//   load_simulator FIRST LAST URL
//
// Each line of standard input is a command and a number, and is answered with a line of JSON once
// all that it sent is acknowledged.
//
//   connect 0       each node connects and sends a report
//   round MS        each sends a report, spread evenly over that time
//   queue N         each keeps N reports, and sends nothing
//   drain 0         each sends what it has kept
//   steady MS       from now on, each sends a report that often; 0 ends that
//   settle 0        only waits
//   faults N        N nodes in turn report a fault; gives the seconds until each verdict showed
//   fill N          one stream sends N reports of each node, all with the same values
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>
#include <sys/resource.h>

#include <cstdlib>
#include <iostream>
#include <mutex>
#include <thread>
#include <vector>

#include "agent/uplink/link.h"
#include "checks/report/codec.h"
#include "common/program.h"
#include "common/status.h"
#include "tests/rigs/load/senders.h"
#include "vitals/v1/operator_service.grpc.pb.h"

namespace vitals {
namespace {

constexpr absl::Duration kReportStep = absl::Seconds(30);
// The reports' times begin this far back, which Prometheus still takes beside present ones.
constexpr absl::Duration kFirstReportAge = absl::Minutes(55);
constexpr size_t kConnectingAtOnce = 50;

class Load {
 public:
  Load(int first, int last, std::string target, std::string credentials)
      : target_(std::move(target)), credentials_(std::move(credentials)) {
    nodes_.reserve(last - first + 1);
    for (int i = first; i <= last; ++i) nodes_.push_back({Readings(i)});
  }

  absl::StatusOr<std::vector<double>> Obey(const std::string& command, int number) {
    if (command == "faults") return Faults(number);
    if (command == "fill") {
      RETURN_IF_ERROR(Fill(number));
    } else if (command == "connect") {
      Connect();
    } else if (command == "round") {
      Round(absl::Milliseconds(number));
    } else if (command == "queue") {
      for (Node& node : nodes_) {
        for (int i = 0; i < number; ++i) Queue(node);
      }
      return std::vector<double>();
    } else if (command == "drain") {
      for (Node& node : nodes_) node.sender->Send();
    } else if (command == "steady") {
      steady_ = std::jthread([this, number](const std::stop_token& stop) {
        while (number > 0 && !stop.stop_requested()) Round(absl::Milliseconds(number), stop);
      });
    } else if (command != "settle") {
      return absl::InvalidArgumentError("unknown command " + command);
    }
    for (Node& node : nodes_) Await(node);
    return std::vector<double>();
  }

 private:
  struct Node {
    Readings readings;
    std::unique_ptr<LoadSender> sender;
    absl::Time time = absl::Now() - kFirstReportAge;
    bool faulty = false;
  };

  static void Queue(Node& node) {
    node.readings.Move();
    node.time += kReportStep;
    if (!node.faulty) return node.sender->Queue(node.readings, node.time);
    v1::Report report = node.readings.AsReport(node.time);
    report.set_verdict(v1::UNHEALTHY);
    report.set_retention(v1::Report::NOTABLE);
    v1::Finding& finding = *report.add_findings();
    finding.set_check("gpu");
    finding.set_code("gpu-remap-failed");
    finding.set_verdict(v1::UNHEALTHY);
    finding.set_device("gpu0");
    finding.set_device_key(report.gpus(0).pci_address());
    dynamic_cast<AgentSender&>(*node.sender).Queue(std::move(report));
  }

  static void Await(Node& node) {
    while (node.sender && !node.sender->Acknowledged()) absl::SleepFor(absl::Milliseconds(2));
  }

  void Connect() {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      Node& node = nodes_[i];
      node.sender = credentials_.empty()
                        ? MakeRemoteWriter(target_)
                        : MakeAgentSender(node.readings.node(), target_, credentials_);
      Queue(node);
      node.sender->Send();
      if (i >= kConnectingAtOnce) Await(nodes_[i - kConnectingAtOnce]);
    }
  }

  void Round(absl::Duration length, const std::stop_token& stop = {}) {
    absl::Time due = absl::Now();
    for (Node& node : nodes_) {
      absl::SleepFor(due - absl::Now());
      if (stop.stop_requested()) return;
      due += length / nodes_.size();
      const std::lock_guard lock(mu_);
      Queue(node);
      node.sender->Send();
    }
  }

  absl::StatusOr<std::vector<double>> Faults(int count) {
    ASSIGN_OR_RETURN(const Credentials credentials, LoadCredentials(credentials_));
    ASSIGN_OR_RETURN(const auto channel, OpenChannel(target_, credentials));
    v1::OperatorService::Stub collector(channel);
    const auto verdict = [&](const Node& node) {
      grpc::ClientContext context;
      v1::NodeQuery query;
      query.set_node(node.readings.node());
      v1::NodeDetail detail;
      collector.GetNode(&context, query, &detail);
      return detail.verdict();
    };
    std::vector<double> seconds;
    for (int i = 0; i < count; ++i) {
      absl::SleepFor(absl::Milliseconds(37));
      Node& node = nodes_[i * nodes_.size() / count];
      if (verdict(node) != v1::HEALTHY) return absl::InternalError("a node is not healthy");
      std::unique_lock lock(mu_);
      node.faulty = true;
      Queue(node);
      const absl::Time sent = absl::Now();
      node.sender->Send();
      lock.unlock();
      while (verdict(node) != v1::UNHEALTHY) absl::SleepFor(absl::Milliseconds(1));
      seconds.push_back(absl::ToDoubleSeconds(absl::Now() - sent));
    }
    return seconds;
  }

  absl::Status Fill(int count) {
    constexpr int kReportsPerMessage = 2000;
    Link link;
    RETURN_IF_ERROR(link.Open(target_, credentials_));
    std::vector<v1::PackedReport> packed(nodes_.size());
    v1::Upstream message;
    uint64_t sequence = 0;
    for (int round = 0; round < count; ++round) {
      for (size_t i = 0; i < nodes_.size(); ++i) {
        if (round == 0) packed[i] = FirstPacked(nodes_[i].readings, &message);
        packed[i].set_sequence(++sequence);
        *message.add_reports() = packed[i];
        if (message.reports_size() < kReportsPerMessage && i + 1 < nodes_.size()) continue;
        message.set_spool_id(absl::StrCat("filler", getpid()));
        RETURN_IF_ERROR(link.Exchange(message, absl::Minutes(1)).status());
        message.Clear();
      }
    }
    return absl::OkStatus();
  }

  static v1::PackedReport FirstPacked(Readings readings, v1::Upstream* message) {
    const auto next = [&] {
      readings.Move();
      return SplitReport::Of(readings.AsReport(absl::Now())).value();
    };
    const Dictionary dictionary = next().MakeDictionary();
    message->add_dictionaries(dictionary.serialized());
    return next().Pack(dictionary, 0);
  }

  const std::string target_;
  const std::string credentials_;
  std::mutex mu_;  // Guards the nodes' values, once the steady thread runs.
  std::vector<Node> nodes_;
  std::jthread steady_;
};

}  // namespace
}  // namespace vitals

int main(int argc, char** argv) {
  vitals::InitProgram("load_simulator");
  int first = 0, last = 0;
  if (argc < 4 || !absl::SimpleAtoi(argv[1], &first) || !absl::SimpleAtoi(argv[2], &last)) {
    vitals::Log("give the FIRST and LAST node's number, and HOST:PORT and CREDENTIALS or a URL");
    return vitals::kExitUnknown;
  }
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  vitals::Load load(first, last, argv[3], argc > 4 ? argv[4] : "");
  std::string command;
  absl::StatusOr<std::vector<double>> answer = std::vector<double>();
  for (int number = 0; answer.ok() && std::cin >> command >> number;) {
    answer = load.Obey(command, number);
    if (answer.ok()) vitals::Print("[" + absl::StrJoin(*answer, ",") + "]\n");
  }
  if (!answer.ok()) vitals::Log(answer.status().message());
  std::_Exit(answer.ok() ? 0 : vitals::kExitUnknown);  // Thousands of threads are left as they are.
}
