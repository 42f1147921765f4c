#include "planner/plan/ranking.hpp"

#include <algorithm>
#include <tuple>

namespace stepsim::planner {
namespace {

bool near(double a, double b) { return std::max(a, b) <= std::min(a, b) * (1 + plan_tie); }

std::tuple<double, double, double> merit_of(const Plan& plan, Goal goal) {
  const double time = plan.time.value();
  if (goal == Goal::time) return {time, expense_of(plan), 0};
  if (goal == Goal::cost) return {expense_of(plan), time, 0};
  return {plan.gpus(), time, expense_of(plan)};
}

}  // namespace

double expense_of(const Plan& plan) { return plan.cost.value_or(plan.gpu_hours()); }

bool tie(const Plan& a, const Plan& b, Goal goal) {
  if (!near(a.time.value(), b.time.value())) return false;
  if (goal == Goal::cost) return near(expense_of(a), expense_of(b));
  return goal == Goal::time || a.gpus() == b.gpus();
}

std::vector<Plan> ranked(std::vector<Plan> plans, Goal goal) {
  std::erase_if(plans, [](const Plan& plan) { return !plan.within_limits; });
  if (plans.empty()) return plans;
  const auto merit = [&](const Plan& plan) { return merit_of(plan, goal); };
  const Plan& best = *std::ranges::min_element(plans, {}, merit);
  const auto simplest =
      std::ranges::find_if(plans, [&](const Plan& plan) { return tie(plan, best, goal); });
  std::rotate(plans.begin(), simplest, simplest + 1);
  std::ranges::stable_sort(plans.begin() + 1, plans.end(), {}, merit);
  for (std::size_t index = 1; index < plans.size(); ++index)
    plans[index].ties = tie(plans[index], plans.front(), goal);
  return plans;
}

std::vector<Plan> frontier_of(std::vector<Plan> plans) {
  std::ranges::stable_sort(plans, {}, [](const Plan& plan) { return merit_of(plan, Goal::time); });
  std::vector<Plan> frontier;
  for (Plan& plan : plans) {
    if (frontier.empty() || expense_of(plan) < expense_of(frontier.back()))
      frontier.push_back(std::move(plan));
  }
  return frontier;
}

std::vector<BreakEven> break_evens_of(std::span<const Plan> plans, const PlanQuestion& question) {
  std::vector<BreakEven> break_evens;
  for (const MachineOffer& bought : question.machines) {
    const auto own = std::ranges::find(plans, bought.name, &Plan::machine);
    if (!bought.prices.purchase || own == plans.end()) continue;
    for (const MachineOffer& rented : question.machines) {
      const auto rent = std::ranges::find(plans, rented.name, &Plan::machine);
      const Prices& prices = rented.prices;
      if (prices.purchase || !(prices.hourly || prices.per_gpu_hour) || rent == plans.end())
        continue;
      const double runs_a_month = *question.hours_per_month * 3600 / own->time.value();
      const double saving =
          runs_a_month * (rent->running_cost.value_or(0) - own->running_cost.value_or(0));
      break_evens.push_back({bought.name, rented.name});
      if (saving > 0) break_evens.back().month = *bought.prices.purchase / saving;
    }
  }
  return break_evens;
}

}  // namespace stepsim::planner
