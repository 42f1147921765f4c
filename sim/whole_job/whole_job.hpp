#pragma once

#include "core/parameters.hpp"
#include "core/result.hpp"
#include "sim/job/job.hpp"

namespace stepsim::sim {

/// Adds to the result of a steady step all that lies around it, with the defaults that this takes:
/// the epochs, and the phases from launch to exit. No phase overlaps another, so their times add.
/// Without `data.samples` or `training.max_steps`, only the rate of preprocessing is known.
///
/// It leaves out downloads, waiting in a queue, generation during an evaluation, and failures.
void add_whole_job(Result& result, const Job& job, const Parameters& parameters);

}  // namespace stepsim::sim
