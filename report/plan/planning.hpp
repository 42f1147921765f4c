#pragma once

#include <string>

#include "core/plan.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// `planning` has its reasons.
[[nodiscard]] std::string planning_text(const Planning& planning, Colour colour);

}  // namespace stepsim::report
