#pragma once

#include <array>

#include "core/constant.hpp"

namespace stepsim {

/// What GPUs, hosts and frameworks deliver. Meanings, units and sources:
/// data/constants/compute.json.
struct ComputeParameters {
  double gemm_share = 0;
};

inline constexpr auto compute_constants = std::to_array<Constant<ComputeParameters>>({
    {"gemm_share", &ComputeParameters::gemm_share},
});

}  // namespace stepsim
