#pragma once

#include "core/comparison.hpp"
#include "estimate/trial.hpp"

namespace stepsim::planner {

/// What an option's speed-up can be whatever the model's errors: the same job on parts that are
/// only slower is no faster, and on parts that are only faster no slower.
[[nodiscard]] Range<double> possible_speedups(const estimate::Trial& baseline,
                                              const Alternative& alternative,
                                              const Scenario& completed);

}  // namespace stepsim::planner
