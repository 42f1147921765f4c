#pragma once

#include <string>
#include <vector>

#include "core/observation.hpp"

namespace stepsim::estimate {

/// What to check when a real run's figure is `ratio` times that of `predicted`, and no plausible
/// input accounts for it. A link or a misread figure is named only if it could explain the size of
/// the gap. These are suspicions, not findings.
[[nodiscard]] std::vector<std::string> suspects(const Result& predicted, Figure figure,
                                                double ratio);

}  // namespace stepsim::estimate
