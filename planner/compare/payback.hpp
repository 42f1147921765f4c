#pragma once

#include "core/comparison.hpp"

namespace stepsim::planner {

/// Adds what each side costs to run, and when each option's purchase has paid for itself.
///
/// An hour on the option does the work of `speedup` hours on the baseline, so it saves
///
///     speedup x the baseline's cost an hour - its own + (speedup - 1) x an hour's worth
///
/// Left out: interest, resale, and what the machine draws between jobs.
void add_costs(Comparison& comparison);

}  // namespace stepsim::planner
