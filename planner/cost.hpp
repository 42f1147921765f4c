#pragma once

#include <optional>

#include "core/prices.hpp"
#include "core/result.hpp"

namespace stepsim::planner {

/// What the job's nodes draw from the wall, on average over a step.
[[nodiscard]] Watts power_draw(const Result& result);

/// Rent and electricity for an hour of the job. Nothing where `prices` state neither.
[[nodiscard]] std::optional<double> cost_per_hour(const Result& result, const Prices& prices);

}  // namespace stepsim::planner
