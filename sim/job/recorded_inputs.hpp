#pragma once

#include "sim/job/job.hpp"
#include "workload/model.hpp"

namespace stepsim::sim {

/// A captured model's inputs have the sizes that were recorded. Sets those in place of the
/// defaults, and refuses others. Does nothing for any other model.
void keep_recorded_inputs(Job& job, const workload::ModelInputs& inputs);

}  // namespace stepsim::sim
