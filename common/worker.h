// A thread that takes a step now and then.
#pragma once

#include <absl/time/time.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace vitals {

// Destroying it asks the step to stop, and waits for that. So declare it after all that it uses.
class Worker {
 public:
  // Says how long to wait before the next.
  using Step = std::function<absl::Duration(const std::stop_token&)>;

  explicit Worker(Step step)
      : thread_([step = std::move(step)](const std::stop_token& stop) {
          std::mutex mu;
          std::condition_variable_any never;
          while (!stop.stop_requested()) {
            const auto pause = absl::ToChronoMicroseconds(step(stop));
            std::unique_lock lock(mu);
            never.wait_for(lock, stop, pause, [] { return false; });
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace vitals
