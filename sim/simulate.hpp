#pragma once

#include "core/parameters.hpp"
#include "core/result.hpp"
#include "core/scenario.hpp"
#include "core/trace.hpp"

namespace stepsim::sim {

enum class Folding {
  folded,       ///< Like ranks are simulated once, and steady passes and layers extrapolated.
  every_layer,  ///< Only ranks and passes are folded, as in a trace.
  unfolded      ///< Every rank and pass: the test of the folding.
};

/// One optimizer step in steady state. Pure: the same arguments give the same result. The ranges
/// are left as points, for estimate/ to widen. Throws InputError for a job that cannot run.
[[nodiscard]] Result simulate(const Scenario& scenario, const Parameters& parameters,
                              Folding folding = Folding::folded);

/// The timeline behind that result.
[[nodiscard]] Trace trace(const Scenario& scenario, const Parameters& parameters);

}  // namespace stepsim::sim
