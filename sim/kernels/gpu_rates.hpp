#pragma once

#include "core/compute_parameters.hpp"
#include "core/gpu.hpp"
#include "core/units.hpp"

namespace stepsim::sim {

/// What a GPU sustains through a long job, as opposed to its data sheet. Power decides it: the
/// more tensor throughput a card has for each watt, the further its clock falls under load.
struct GpuRates {
  FlopsPerSecond fp32;  ///< Matrix products, as are the next three.
  FlopsPerSecond tf32;  ///< Each of these falls back on the one above where the GPU lacks it.
  FlopsPerSecond half;
  FlopsPerSecond fp8;
  BytesPerSecond memory;
  double sm_cycles_per_second = 0;  ///< Of all SMs together.
};

/// `power_limit` may be below the card's own.
[[nodiscard]] GpuRates sustained_rates(const Gpu& gpu, Watts power_limit,
                                       const ComputeParameters& parameters);

}  // namespace stepsim::sim
