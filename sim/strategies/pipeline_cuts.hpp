#pragma once

#include <vector>

#include "sim/job/job.hpp"
#include "sim/kernels/model_cost.hpp"

namespace stepsim::sim {

/// For each chunk of a pipeline the index of its first layer, and then the number of layers.
///
/// Like blocks are dealt out by count, as frameworks do, with the fewest for the two stages that
/// also have the embedding and the head. Unlike ones are balanced by their time, as users do.
[[nodiscard]] std::vector<int> pipeline_cuts(const Job& job, const ModelCost& model);

}  // namespace stepsim::sim
