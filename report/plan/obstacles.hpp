#pragma once

#include <string>

#include "core/plan.hpp"

namespace stepsim::report {

/// Of a plan without room: "needs 31.2 GiB a GPU, which has 23.7 GiB".
[[nodiscard]] std::string shortage_text(const Plan& plan);

/// Why a machine on offer has no plan.
[[nodiscard]] std::string ruled_out_text(const RuledOut& out, const Planning& planning);

/// Words `planning.nearest`: what stands in the way, and each remedy.
void add_obstacle(Planning& planning);

}  // namespace stepsim::report
