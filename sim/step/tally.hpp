#pragma once

#include "sim/engine/engine.hpp"
#include "sim/step/step.hpp"

namespace stepsim::sim {

/// What adds up over a step's passes.
struct Tally {
  ByCause<Seconds> breakdown;  ///< The critical path.
  Seconds exchange;            ///< The part of `breakdown` that is collectives inside layers.
  ByCause<Bytes> traffic;
  Seconds gpu_busy;
  Seconds least_time;  ///< The work of the busiest stream or Python thread.
};

[[nodiscard]] Tally tally_of(const Step& step, const Timeline& timeline);

/// Whether the step grew by as much as its busiest stage's work did. Until then that stage does not
/// set the pace yet, and later rounds would add more.
[[nodiscard]] bool has_settled(const Tally& shorter, const Tally& longer);

/// `longer` with `times` more of what it has over `shorter`.
[[nodiscard]] Tally extended(const Tally& shorter, const Tally& longer, double times);

}  // namespace stepsim::sim
