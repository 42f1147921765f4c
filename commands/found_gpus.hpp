#pragma once

#include <vector>

#include "calibrate/system/system.hpp"
#include "core/gpu.hpp"

namespace stepsim::commands {

/// The catalog's row for each of the system's GPUs; none where the driver left one unnamed. A GPU
/// that the catalog lacks keeps its own name, memory and power, and takes the rest from the nearest
/// of its architecture, with the peak rates scaled by its number of SMs.
[[nodiscard]] std::vector<Gpu> gpu_models(const calibrate::System& system);

}  // namespace stepsim::commands
