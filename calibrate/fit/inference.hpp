#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/measured_rates.hpp"
#include "core/parameters.hpp"
#include "core/profile.hpp"

namespace stepsim::calibrate {

/// What the host's memory gave the CPU or, if more, the GPUs. Zero unless the CPU was probed.
[[nodiscard]] BytesPerSecond host_memory_speed(const Cluster& cluster,
                                               std::span<const Reading> readings);

/// States the keys that `cluster` leaves open and the readings imply: narrow slots, bridges, the
/// network, and the speeds of RAM and disk.
void infer_hardware(Cluster& cluster, std::span<const Reading> readings,
                    const Parameters& parameters);

/// Finds the GPU whose matrix products are clearly slower than its fellows', and states
/// `cluster.slow_gpu`.
[[nodiscard]] std::optional<SlowGpu> infer_slow_gpu(Cluster& cluster, const Profile& profile);

}  // namespace stepsim::calibrate
