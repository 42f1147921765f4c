#pragma once

#include <string>

#include "core/comparison.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// Where the curve starts to pay, to fit and to gain no more, and its best point.
[[nodiscard]] std::string curve_text(const Curve& curve, const Comparison& comparison,
                                     const Sweep& sweep);

/// A row for each point, with a bar for its speed or else the settings that were chosen.
void add_curve_table(Page& page, const Curve& curve, const Comparison& comparison,
                     const Sweep& sweep);

}  // namespace stepsim::report
