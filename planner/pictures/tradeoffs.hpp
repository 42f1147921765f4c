#pragma once

#include <optional>

#include "core/pictures.hpp"
#include "core/plan.hpp"
#include "core/prices.hpp"

namespace stepsim::planner {

/// Of all the job's steps, or `nominal_samples` where their number is not known.
[[nodiscard]] double samples_trained(const Result& result);

/// The steps that train on `samples`, without what surrounds them.
[[nodiscard]] Tradeoff tradeoff_of(const Result& result, double samples, const Prices& prices);

[[nodiscard]] Tradeoff tradeoff_of(const Plan& plan);

/// Sorts the points, and marks those that no other beats in both time and cost. Cost is money where
/// every point has a price, and else GPU-hours.
void mark_frontier(Tradeoffs& tradeoffs);

}  // namespace stepsim::planner
