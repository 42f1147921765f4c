#pragma once

#include "core/knowledge.hpp"
#include "core/plan.hpp"
#include "core/progress.hpp"

namespace stepsim::planner {

/// The best ways to run a job, anchored on its observations, or what stands in the way of any.
/// Throws InputError for a job that cannot run with any settings.
[[nodiscard]] Planning plan(const PlanQuestion& question, const Knowledge& knowledge,
                            const Progress& progress = no_progress);

}  // namespace stepsim::planner
