#pragma once

#include "sim/step/rank.hpp"

namespace stepsim::sim {

/// Gets one micro-batch to the GPU, at the start of a pass. Without loader workers the training
/// thread reads and builds it first. With them, they build the next one meanwhile, and the next
/// pass waits if they are late. All of these threads compete for the node's cores.
void feed(Rank& rank);

}  // namespace stepsim::sim
