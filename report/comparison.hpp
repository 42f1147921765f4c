#pragma once

#include <string>

#include "core/comparison.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// Each option has its `reason`: report/compare/reason.hpp.
[[nodiscard]] std::string comparisons_text(const Comparisons& all, Colour colour);

}  // namespace stepsim::report
