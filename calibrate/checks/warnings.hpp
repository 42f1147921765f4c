#pragma once

#include <string>
#include <vector>

#include "calibrate/system/system.hpp"

namespace stepsim::calibrate {

/// What would spoil a measurement, for a system discovered before it: busy GPUs, P2P off, ACS.
[[nodiscard]] std::vector<std::string> warnings_at_rest(const System& system);

/// For a system discovered while its GPUs work: throttling, and links below their width.
[[nodiscard]] std::vector<std::string> warnings_under_load(const System& system);

}  // namespace stepsim::calibrate
