#pragma once

#include <vector>

#include "core/pictures.hpp"
#include "sim/engine/engine.hpp"
#include "sim/step/step.hpp"

// What is read off a step that was laid out with a TraceLog.

namespace stepsim::sim {

/// Of the GPU with the least to spare. The kernels of a task are taken to advance evenly.
[[nodiscard]] std::vector<MemoryLevel> memory_over_time(const Step& step, const Timeline& timeline);

/// Counts the flows of the timeline, the collectives inside layers and a pipeline's messages, each
/// with what its protocol wastes. Left out: the batch's own copy to the GPU.
[[nodiscard]] LoadedNode loaded_node(const Step& step, Seconds step_time);

/// All but the memory.
[[nodiscard]] StepPicture picture_of(const Step& step, const Timeline& timeline, Seconds step_time);

}  // namespace stepsim::sim
