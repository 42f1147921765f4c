#pragma once

#include <chrono>
#include <mutex>
#include <string_view>

namespace stepsim::cli {

/// Shows work that takes over half a second on standard error, if that is a terminal. From the
/// first report on, Ctrl-C stops the work at its next report, and a second one stops it at once.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();

  /// A Progress.
  void operator()(std::string_view stage, double done);

 private:
  std::once_flag handler_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_drawing_;
  bool drawn_ = false;
};

}  // namespace stepsim::cli
