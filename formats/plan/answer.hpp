#pragma once

#include "core/plan.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// The plan's scenario with its observed runs. Defaults stay defaults, so that what is in doubt
/// stays in doubt, and `simulate` on it gives the plan's result with the same ranges.
[[nodiscard]] Node plan_scenario_node(const Plan& plan);

/// What `plan --json` prints: docs/plan.md.
[[nodiscard]] Node planning_node(const Planning& planning);

}  // namespace stepsim::formats
