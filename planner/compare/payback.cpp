#include "planner/compare/payback.hpp"

#include "planner/cost.hpp"

namespace stepsim::planner {
namespace {

constexpr Seconds hour{3600};

RunningCost running_cost(const Result& result, const Prices& prices) {
  const Watts power = power_draw(result);
  const std::optional<double> per_hour = cost_per_hour(result, prices);
  const auto expense = [&](Seconds time) {
    Expense spent{time, time / hour * power.value() / 1000};
    if (per_hour) spent.money = time / hour * *per_hour;
    return spent;
  };
  RunningCost cost{power, expense(hour), expense(Seconds{1 / result.samples_per_second})};
  if (result.whole_job) {
    cost.run = expense(result.whole_job->total());
  } else if (result.run_time) {
    cost.run = expense(*result.run_time);
  }
  return cost;
}

Payback payback_of(double purchase, const Comparison& comparison, const Option& option) {
  Payback payback{.purchase = purchase};
  const std::optional<double>& worth = option.prices.per_hour_saved;
  if (!comparison.cost.hour.money && !worth) return payback;

  const auto saving = [&](double speedup) {
    return speedup * comparison.cost.hour.money.value_or(0) - option.cost.hour.money.value_or(0) +
           (speedup - 1) * worth.value_or(0);
  };
  const auto hours = [&](double speedup) {
    return saving(speedup) > 0 ? std::optional(purchase / saving(speedup)) : std::nullopt;
  };
  payback.saving_per_hour = saving(option.speedup);
  payback.hours = hours(option.speedup);
  payback.hours_range = {hours(option.speedup_range.high), hours(option.speedup_range.low)};
  payback.only_electricity = !worth && !comparison.prices.hourly && !comparison.prices.per_gpu_hour;
  return payback;
}

}  // namespace

void add_costs(Comparison& comparison) {
  const Result& baseline = comparison.baseline.result;
  comparison.cost = running_cost(baseline, comparison.prices);
  for (Option& option : comparison.options) {
    option.cost = running_cost(option.result, option.prices);
    if (option.prices.purchase && baseline.fits() && option.result.fits())
      option.payback = payback_of(*option.prices.purchase, comparison, option);
  }
}

}  // namespace stepsim::planner
