#pragma once

#include "core/result.hpp"

// How much memory a plan leaves free. The GPU's need is judged, not its use: PyTorch's cache fills
// what is left, and gives it back. The reserve is a share of that need, and as much again of the
// part that is not weights or optimizer state, since those are counted exactly and the rest
// depends on the model's code. docs/plan.md holds it against the measured runs.

namespace stepsim::planner {

/// The need with its reserve. `held` is the weights and the optimizer's state.
[[nodiscard]] Bytes with_reserve(Bytes needed, Bytes held, double headroom);
[[nodiscard]] Bytes with_reserve(const MemoryUse& memory, double headroom);

/// The stated RAM, or else the most that a host of these GPUs usually has: three times their
/// memory, within 256 GiB and 2 TiB.
[[nodiscard]] Bytes host_memory_limit(const Cluster& cluster);

[[nodiscard]] bool has_room_on_gpu(const MemoryUse& memory, double headroom);
[[nodiscard]] bool has_room(const Result& result, double headroom);

}  // namespace stepsim::planner
