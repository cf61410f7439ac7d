// A saved file of any format, through the importers, the rules and every form of output.
#include "checks/import/import.h"

#include "checks/judge.h"
#include "checks/report/json.h"
#include "checks/report/standing.h"
#include "common/host_list.h"
#include "tests/fuzz/support/fuzzer.h"

namespace vitals {
namespace {

constexpr size_t kMostReportsExamined = 4;

void JudgeAlone(const v1::Config& config, v1::Report* report) {
  v1::History none;
  Judge(config, &none, report);
}

// What `import --format json` prints, `import` reads back to the same verdict.
void RequireSameAfterJson(const v1::Config& config, const v1::Report& report) {
  const std::string json = ToJson(report);
  std::vector<v1::Report> again;
  RequireOk(ImportText(json, &again), json);
  Require(again.size() == 1, json);
  JudgeAlone(config, &again[0]);
  Require(again[0].verdict() == report.verdict(), json);
}

}  // namespace

void FuzzOne(absl::string_view input) {
  std::vector<v1::Report> reports;
  const absl::Status status = ImportText(input, &reports);
  Require(status.ok() ? !reports.empty() : !status.message().empty(), "no report and no error");
  reports.resize(std::min(reports.size(), kMostReportsExamined));
  const v1::Config& config = input.size() % 2 ? StrictConfig() : v1::Config::default_instance();
  for (v1::Report& report : reports) {
    if (!ValidateNodeName(report.node()).ok()) report.set_node("n1");
    JudgeAlone(config, &report);
    RequireSoundReport(report);
    RequireSameAfterJson(config, report);
  }
}

// A report as JSON can hold any record, and so reaches every rule.
bool MutateInput(std::string* input, std::mt19937& random) {
  v1::Report report;
  if (random() % 4 == 0 || !input->starts_with("{\"node\"") || !FromJson(*input, &report).ok()) {
    return false;
  }
  MutateMessage(&report, random);
  *input = ToJson(report);
  return true;
}

}  // namespace vitals
