#include "formats/logs/steady_pace.hpp"

#include <algorithm>
#include <vector>

namespace stepsim::formats {
namespace {

constexpr std::size_t most_kept = 1 << 15;

/// A clock in whole seconds is right to 2% after so long.
constexpr double long_enough = 50;

/// Beyond the first step: the allocator's cache fills, and kernels are chosen or compiled.
constexpr double warm_up_steps = 5;

/// Pauses that come more often are part of the step.
constexpr double steps_between_pauses = 20;

template <class T>
void keep(std::deque<T>& latest, const T& value) {
  if (latest.size() == most_kept) latest.pop_front();
  latest.push_back(value);
}

}  // namespace

void SteadyPace::add(double step, std::optional<double> elapsed, std::optional<double> rate) {
  longest_elapsed_ = std::max(longest_elapsed_, elapsed.value_or(0));
  // Ranks that print their own bars differ by a moment; a new epoch or run starts far back.
  const bool starts_anew = step < step_ / 2 || (elapsed && elapsed_ && *elapsed < *elapsed_ - 2);
  if (starts_anew) {
    restarted_ = true;
  } else if (step <= step_ && step > 0) {
    return;  // A bar is drawn again after each pause, and when it closes.
  } else if (step_ > 0 && elapsed && elapsed_ && *elapsed_ > 0) {
    keep(stretches_, {step - step_, *elapsed - *elapsed_});
  }
  if (rate) keep(rates_, *rate);
  step_ = step;
  elapsed_ = elapsed;
}

void SteadyPace::add_exact(double step, double rate) {
  exact_ = true;
  add(step, elapsed_.value_or(0) + rate * std::max(0.0, step - step_), rate);
}

SteadyPace::Stretch SteadyPace::steady_part() const {
  auto first = stretches_.begin();
  for (double steps = 0; 2 * (first - stretches_.begin() + 1) <= std::ssize(stretches_); ++first) {
    if ((steps += first->steps) > warm_up_steps) break;
  }

  // Each round sets the pauses aside by the mean of the one before.
  Stretch all;
  Stretch steady;
  double pauses = 0;
  for (int round = 0; round < 5; ++round) {
    const double step = round == 0 ? 0 : steady.seconds / steady.steps;
    Stretch sum;
    pauses = 0;
    for (auto next = first; next != stretches_.end(); ++next) {
      if (round > 0 && next->seconds > (1.1 * next->steps + 2) * step + 2) {
        ++pauses;
      } else {
        sum = {sum.steps + next->steps, sum.seconds + next->seconds};
      }
    }
    if (sum.steps == 0) return all;
    steady = sum;
    if (round == 0) all = sum;
  }
  return pauses <= 1 + all.steps / steps_between_pauses ? steady : all;
}

std::optional<double> SteadyPace::seconds_a_step() const {
  const auto [steps, seconds] = steady_part();
  if (seconds > 0 && (exact_ || seconds >= long_enough)) return seconds / steps;
  if (!rates_.empty()) {
    // The log's own rate trails its slow start, so only the later half counts.
    std::vector<double> later(rates_.begin() + std::ssize(rates_) / 2, rates_.end());
    const auto middle = later.begin() + (std::ssize(later) - 1) / 2;
    std::ranges::nth_element(later, middle);
    return *middle;
  }
  if (seconds > 0) return seconds / steps;
  if (step_ > 0 && elapsed_ > 0.0) return *elapsed_ / step_;
  return std::nullopt;
}

}  // namespace stepsim::formats
