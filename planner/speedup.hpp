#pragma once

#include "estimate/estimate.hpp"
#include "estimate/trial.hpp"

namespace stepsim::planner {

/// One side of a comparison.
struct Side {
  const estimate::Trial& trial;
  const estimate::Response& response;
};

/// The width of a speed-up's range, with the inputs that both sides share moved on both at once.
///
/// Each input's own effect gives the direction in which they together raise the speed-up most, and
/// that in which they lower it most. Both sides are then simulated there. For small effects that is
/// their sum in quadrature, but several inputs that could each remove the same wait count once.
[[nodiscard]] estimate::Width speedup_width(const Side& baseline, const Side& option,
                                            const estimate::Evidence& evidence);

}  // namespace stepsim::planner
