#pragma once

#include <span>
#include <vector>

#include "core/observation.hpp"
#include "estimate/estimate.hpp"
#include "estimate/trial.hpp"

namespace stepsim::estimate {

/// A run is accounted for if the inputs need move no further for it, jointly, than this many
/// standard deviations.
inline constexpr double most_surprise = 2.5;

struct Anchored {
  Evidence evidence;
  Response response;                   ///< The baseline's.
  std::optional<Anchoring> anchoring;  ///< Where there were observations.
};

/// Moves the uncertain inputs to account for real runs of `baseline` or of its variants. Runs are
/// taken in the order of their surprise, and one that cannot join those before it moves nothing.
/// `most_slowness` takes the place of `most_surprise` for a run that is slower than predicted.
[[nodiscard]] Anchored anchor(const Trial& baseline, std::span<const Observation> observations,
                              double most_slowness = most_surprise);

[[nodiscard]] Estimate estimate(const Scenario& scenario, std::span<const Observation> observations,
                                const Knowledge& knowledge);

}  // namespace stepsim::estimate
