#pragma once

#include <span>

#include "core/comparison.hpp"
#include "core/knowledge.hpp"
#include "core/observation.hpp"

namespace stepsim::planner {

/// A speed-up within this of 1 is no difference.
inline constexpr double least_difference = 0.03;

/// Holds each alternative against the baseline, all anchored on the observations. An input that
/// both sides share is moved on both at once, so a speed-up's range is often far narrower than
/// either step time's.
[[nodiscard]] Comparison compare(const Scenario& baseline,
                                 std::span<const Alternative> alternatives,
                                 std::span<const Observation> observations,
                                 const Knowledge& knowledge);

}  // namespace stepsim::planner
