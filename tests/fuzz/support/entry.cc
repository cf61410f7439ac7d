// libFuzzer's entry points. Time is CPU time, so a busy machine changes neither a run nor a limit.
#include <absl/synchronization/mutex.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <tuple>

#include "tests/fuzz/support/fuzzer.h"

namespace {

constexpr time_t kMostSecondsForInput = 3;

void LimitCpuTime(time_t seconds) {
  const itimerval timer = {.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(int*, char***) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  google::protobuf::SetLogHandler(nullptr);
  // `ulimit -t` ends the run in good order.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  std::signal(SIGPROF, [](int) {
    constexpr char kMessage[] = "FINDING: the input takes too long\n";
    std::ignore = write(STDERR_FILENO, kMessage, sizeof kMessage - 1);
    std::abort();
  });
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  LimitCpuTime(kMostSecondsForInput);
  vitals::FuzzOne({reinterpret_cast<const char*>(data), size});
  LimitCpuTime(0);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::mt19937 random(seed);
  std::string input(reinterpret_cast<const char*>(data), size);
  if (!vitals::MutateInput(&input, random) || input.size() > max_size) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  return std::ranges::copy(input, data).out - data;
}

}  // extern "C"

std::string vitals::MutateBytes(std::string bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 32);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

std::filesystem::path vitals::ScratchPath() {
  return std::filesystem::temp_directory_path() / ("vitals-fuzz-" + std::to_string(getpid()));
}
