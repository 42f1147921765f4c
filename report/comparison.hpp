#pragma once

#include <string>

#include "core/comparison.hpp"
#include "report/page.hpp"

namespace stepsim::report {

[[nodiscard]] std::string comparison_text(const Comparison& comparison, Colour colour);

}  // namespace stepsim::report
