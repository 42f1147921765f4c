#include "planner/pictures/tradeoffs.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/whole_job_range.hpp"
#include "planner/cost.hpp"

namespace stepsim::planner {
namespace {

Range<Seconds> stretched_like_step(Seconds time, const Result& result) {
  return {time * (result.step_time_range.low / result.step_time),
          time * (result.step_time_range.high / result.step_time)};
}

}  // namespace

double samples_trained(const Result& result) {
  return result.run_time ? result.run_time->value() * result.samples_per_second : nominal_samples;
}

Tradeoff tradeoff_of(const Result& result, double samples, const Prices& prices) {
  const Seconds time{samples / result.samples_per_second};
  const double hours = time.value() / 3600;
  const std::optional<double> rate = cost_per_hour(result, prices);
  return {.time = time,
          .time_range = stretched_like_step(time, result),
          .gpu_hours = hours * result.scenario.cluster.gpus(),
          .money = rate ? std::optional(*rate * hours) : std::nullopt};
}

Tradeoff tradeoff_of(const Plan& plan) {
  const Result& result = plan.result();
  return {.time = plan.time,
          .time_range =
              result.whole_job ? whole_job_range(result) : stretched_like_step(plan.time, result),
          .gpu_hours = plan.gpu_hours(),
          .money = plan.cost};
}

void mark_frontier(Tradeoffs& tradeoffs) {
  std::vector<Tradeoff>& points = tradeoffs.points;
  tradeoffs.in_money =
      std::ranges::all_of(points, [](const Tradeoff& point) { return point.money.has_value(); });
  const auto cost_of = [&](const Tradeoff& point) {
    return tradeoffs.in_money ? point.money.value_or(0) : point.gpu_hours;
  };
  std::ranges::stable_sort(points, {}, [&](const Tradeoff& point) {
    return std::pair(point.time.value(), cost_of(point));
  });
  double least = std::numeric_limits<double>::infinity();
  for (Tradeoff& point : points) {
    point.on_frontier = cost_of(point) < least;
    least = std::min(least, cost_of(point));
  }
}

}  // namespace stepsim::planner
