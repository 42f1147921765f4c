#pragma once

#include <string>
#include <vector>

#include "core/measurement.hpp"

namespace stepsim::formats {

/// The runs of one file of measurements (validation/README.md has the format).
[[nodiscard]] std::vector<Measurement> read_measurements(const std::string& path);

}  // namespace stepsim::formats
