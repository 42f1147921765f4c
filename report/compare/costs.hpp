#pragma once

#include "core/comparison.hpp"
#include "report/page.hpp"

namespace stepsim::report {

/// Time, energy and money for a run on each side, and when a purchase pays back. Nothing where the
/// user gave no price.
void add_costs(Page& page, const Comparisons& all);

}  // namespace stepsim::report
