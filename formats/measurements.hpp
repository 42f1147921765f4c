#pragma once

#include <string>
#include <vector>

#include "core/measurement.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// The runs of one file of measurements (validation/README.md has the format).
[[nodiscard]] std::vector<Measurement> read_measurements(const std::string& path);

/// The same for a file that has been parsed. `source` starts the runs' names.
[[nodiscard]] std::vector<Measurement> measurements_in(const Node& file, const std::string& source);

}  // namespace stepsim::formats
