#pragma once

#include "core/result.hpp"
#include "core/trace.hpp"
#include "sim/engine/engine.hpp"
#include "sim/step/step.hpp"
#include "sim/step/tally.hpp"

namespace stepsim::sim {

/// Reads the answer off a finished step. The step time is the length of the critical path, each
/// task counted as often as its pass occurs.
[[nodiscard]] Result summarize(const Step& step, const Timeline& timeline, const Tally& tally);

[[nodiscard]] Trace trace_of(const Step& step, const Timeline& timeline);

}  // namespace stepsim::sim
