#pragma once

#include "sim/job/job.hpp"
#include "workload/model.hpp"

namespace stepsim::sim {

/// Throws InputError for settings that cannot run together, and notes those that run otherwise
/// than their names suggest.
void check(Job& job, const workload::ModelInputs& inputs);

/// The part of `check` that notes each stated key that changes nothing in this job.
void note_unused_keys(Job& job, const workload::ModelInputs& inputs);

}  // namespace stepsim::sim
