#pragma once

#include <span>
#include <vector>

#include "core/plan.hpp"

namespace stepsim::planner {

/// Money where there are prices, or else GPU-hours.
[[nodiscard]] double expense_of(const Plan& plan);

/// Whether the goal cannot tell the two apart.
[[nodiscard]] bool tie(const Plan& a, const Plan& b, Goal goal);

/// Those within the limits, the best first. `plans` come with the simplest first, and the simplest
/// that ties with the best takes its place.
[[nodiscard]] std::vector<Plan> ranked(std::vector<Plan> plans, Goal goal);

/// Those that no other beats in time without costing more, the fastest first.
[[nodiscard]] std::vector<Plan> frontier_of(std::vector<Plan> plans);

/// Each machine for sale against each for rent, both at their first plan in `plans`. The bought one
/// works `hours_per_month`, and the rented one for as long as the same work takes it.
[[nodiscard]] std::vector<BreakEven> break_evens_of(std::span<const Plan> plans,
                                                    const PlanQuestion& question);

}  // namespace stepsim::planner
