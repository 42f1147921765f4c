#pragma once

#include <deque>
#include <optional>

namespace stepsim::formats {

/// The steady time of a step, from a counter that a log prints again and again.
///
/// The first steps warm up, and are left out. So are rare long pauses, which are evaluations and
/// saves; frequent ones, as of a starved loader, belong to the step. It keeps only the latest
/// stretches, so its memory is bounded.
class SteadyPace {
 public:
  /// The counter stood at `step` after `elapsed`, in whole seconds, if the log says. `rate` is the
  /// time of a step as the log itself gives it, which serves until the clock is precise enough.
  void add(double step, std::optional<double> elapsed, std::optional<double> rate);

  /// The steps since the last call took `rate` each.
  void add_exact(double step, double rate);

  [[nodiscard]] std::optional<double> seconds_a_step() const;
  [[nodiscard]] double last_step() const { return step_; }
  [[nodiscard]] double longest_elapsed() const { return longest_elapsed_; }
  [[nodiscard]] bool restarted() const { return restarted_; }

 private:
  struct Stretch {
    double steps = 0;
    double seconds = 0;
  };

  [[nodiscard]] Stretch steady_part() const;

  std::deque<Stretch> stretches_;
  std::deque<double> rates_;
  double step_ = 0;
  std::optional<double> elapsed_;
  double longest_elapsed_ = 0;
  bool exact_ = false;
  bool restarted_ = false;
};

}  // namespace stepsim::formats
