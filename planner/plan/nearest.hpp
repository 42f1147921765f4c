#pragma once

#include "core/plan.hpp"
#include "planner/plan/survey.hpp"

namespace stepsim::planner {

/// Why `survey` has no plan within the limits, and the changes that give one. Each is searched
/// again, so each comes with a plan that has room.
[[nodiscard]] Nearest nearest_to(const PlanQuestion& question, Survey& survey,
                                 const Simulator& simulator, const Progress& progress);

}  // namespace stepsim::planner
