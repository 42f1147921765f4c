#pragma once

#include "sim/job/job.hpp"
#include "workload/recipe.hpp"

namespace stepsim::sim {

/// The shapes, types and kernels that the job's settings come to under its framework and runtime.
[[nodiscard]] workload::Recipe recipe_of(const Job& job, Batch batch);

}  // namespace stepsim::sim
