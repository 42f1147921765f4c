#pragma once

#include "core/result.hpp"
#include "sim/engine/engine.hpp"
#include "sim/step/step.hpp"

namespace stepsim::sim {

/// From the peak of tensors on the timeline to what PyTorch and nvidia-smi show, on the GPU with
/// the least room.
///
/// The caching allocator reserves more than it hands out: it rounds, never joins freed segments,
/// and keeps a pool for each stream. When the GPU is full it returns its cache and tries again, so
/// that slack costs no fit. Only the blocks that it cannot return do.
[[nodiscard]] MemoryUse memory_use(const Step& step, const Timeline& timeline);

/// What a rank holds before the step starts.
[[nodiscard]] Bytes resident_memory(const Rank& rank);

/// Of one GPU, and so without `host`.
[[nodiscard]] MemoryUse gpu_memory_use(const Rank& rank, const Timeline& timeline);

}  // namespace stepsim::sim
