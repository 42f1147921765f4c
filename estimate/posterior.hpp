#pragma once

#include <span>

#include "core/observation.hpp"
#include "estimate/estimate.hpp"
#include "estimate/trial.hpp"

// The likeliest inputs given real runs: the deviations z, within their bounds, that minimise
//
//     sum of z^2  +  sum over the runs of (ln(simulated / observed) / noise)^2
//
// A step's time has kinks, where another lane comes to set the pace, so slopes are secants that
// start wide, and each move is checked by simulating again. Left out: a second, distant minimum.

namespace stepsim::estimate {

/// In seconds or bytes.
[[nodiscard]] double figure_in(const Result& result, Figure figure);

/// An observation, and the trial of its scenario.
struct ObservedTrial {
  const Observation* observation;
  Trial trial;

  /// The observed figure as `result` has it, in seconds or bytes.
  [[nodiscard]] double figure_of(const Result& result) const;
};

struct Likeliest {
  Deviations deviations;
  double cost = 0;          ///< The sum above.
  double largest_miss = 0;  ///< Of a run, in units of its noise.
};

/// `runs` are all of time or all of memory, and there is at least one.
[[nodiscard]] Likeliest likeliest(std::span<const ObservedTrial* const> runs);

/// Where to try each input around that minimum: along the columns of the symmetric root of the
/// posterior's covariance, so that they still add in quadrature and each still has a name.
[[nodiscard]] Probes probes_around(const Deviations& likeliest,
                                   std::span<const ObservedTrial* const> runs);

}  // namespace stepsim::estimate
