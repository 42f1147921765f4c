#pragma once

#include "sim/job/job.hpp"
#include "workload/model.hpp"

namespace stepsim::sim {

/// The defaults that follow from the GPU, the model's inputs and the framework. Keys that don't
/// apply to the job stay absent, so that they are not listed as assumptions.
void assume_basics(Job& job, const workload::ModelInputs& inputs);

/// The defaults of buckets, overlap and offload, which follow from the runtime and the weights.
void assume_communication(Job& job);

}  // namespace stepsim::sim
