#pragma once

#include "core/parameters.hpp"
#include "core/pictures.hpp"
#include "core/scenario.hpp"

namespace stepsim::sim {

/// The timeline, the memory and the links' loads behind `simulate(scenario, parameters)`.
[[nodiscard]] StepPicture picture(const Scenario& scenario, const Parameters& parameters);

}  // namespace stepsim::sim
