#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <utility>

#include "core/progress.hpp"

namespace stepsim::bindings {

/// Work on a thread of its own, which never touches Python. The thread that started it stays free
/// to take Ctrl-C and to draw a bar.
///
/// TBB's threads end with the last task that runs, so the process may fork between two calls.
class Task {
 public:
  explicit Task(std::function<void(const Progress&)> work);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  /// Whether the work has ended.
  [[nodiscard]] bool wait(double seconds) const;

  /// Waits, and throws what the work threw.
  void finish() const { outcome_.get(); }

  /// The work's next report throws Interrupted.
  void stop() { stopped_ = true; }

  /// The stage and share that were last reported.
  [[nodiscard]] std::pair<std::string, double> progress() const;

 private:
  void report(std::string_view stage, double done);

  std::atomic<bool> stopped_ = false;
  mutable std::mutex mutex_;
  std::pair<std::string, double> progress_;
  std::shared_future<void> outcome_;
};

}  // namespace stepsim::bindings
