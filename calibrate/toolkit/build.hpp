#pragma once

#include <optional>
#include <string>

#include "core/progress.hpp"

namespace stepsim::calibrate {

/// The program stepsim-probes: the one that `build_probes` made from these very sources, or else
/// the one that CMake put beside `program`, the running one by default.
[[nodiscard]] std::optional<std::string> find_probes(const std::optional<std::string>& program);

/// Builds it under $XDG_CACHE_HOME/stepsim or ~/.cache/stepsim, without root, and gives its path.
/// Throws InputError.
[[nodiscard]] std::string build_probes(const Progress& progress);

}  // namespace stepsim::calibrate
