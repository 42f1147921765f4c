#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>

#include "core/progress.hpp"

namespace stepsim::cli {
namespace {

using namespace std::chrono_literals;

constexpr int bar_width = 30;
constexpr const char* clear_line = "\r\033[K";

std::atomic<bool> interrupted = false;

void note_interruption(int signal) {
  interrupted = true;
  std::signal(signal, SIG_DFL);
}

}  // namespace

ProgressBar::ProgressBar() : next_drawing_(std::chrono::steady_clock::now() + 500ms) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::cerr << clear_line;
}

void ProgressBar::operator()(std::string_view stage, double done) {
  std::call_once(handler_, [] { std::signal(SIGINT, note_interruption); });
  if (interrupted) throw Interrupted();

  const std::unique_lock lock(mutex_, std::try_to_lock);
  const auto now = std::chrono::steady_clock::now();
  if (!lock || now < next_drawing_) return;
  next_drawing_ = now + 100ms;
  if (!isatty(STDERR_FILENO)) return;
  const double share = std::clamp(done, 0.0, 1.0);
  const std::string bar(static_cast<std::size_t>(share * bar_width), '#');
  std::cerr << fmt::format("{}[{:.<{}}] {:3.0f}% {:.40}", clear_line, bar, bar_width, 100 * share,
                           stage);
  drawn_ = true;
}

}  // namespace stepsim::cli
