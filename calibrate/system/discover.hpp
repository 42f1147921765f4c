#pragma once

#include <string>
#include <vector>

#include "calibrate/system/system.hpp"
#include "calibrate/system/tree.hpp"

namespace stepsim::calibrate {

/// Reads the machine, and changes nothing. It waits at most `driver_limit` for NVIDIA's driver,
/// which without persistence mode may need a second or two for each GPU. The GPUs are those that
/// CUDA_VISIBLE_DEVICES leaves, or those at `addresses` ("0000:17:00.0") if any are given.
[[nodiscard]] System discover(const SystemTree& tree, Seconds driver_limit,
                              const std::vector<std::string>& addresses = {});

}  // namespace stepsim::calibrate
