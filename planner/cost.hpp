#pragma once

#include <optional>

#include "core/prices.hpp"
#include "core/result.hpp"

namespace stepsim::planner {

/// What the job's nodes draw from the wall, on average over a step: an estimate.
///
///     GPU  = busy share x power limit + (1 - busy share) x a quarter of its rating
///     node = (GPUs + board + sockets + running cores) / the supply's efficiency
///
/// Left out: memory-bound kernels, which draw less than the limit; switches; the room's cooling.
[[nodiscard]] Watts power_draw(const Result& result);

/// Rent and electricity for an hour of the job. Nothing where `prices` state neither.
[[nodiscard]] std::optional<double> cost_per_hour(const Result& result, const Prices& prices);

}  // namespace stepsim::planner
