#pragma once

#include "core/scenario.hpp"
#include "core/units.hpp"

// Before the first step, the first rank of each node maps the whole dataset with its own processes.
// The other ranks wait at a barrier, each spinning on a core, so more GPUs never make it quicker.
// All busy threads share the node's cores evenly:
//
//     samples a second = processes / per_sample * min(1, cores / busy threads)
//
// It leaves out the disk, and thread pools that collapse when they lack cores.

namespace stepsim::sim {

/// Whether the scenario says anything of preprocessing. If not, none is simulated.
[[nodiscard]] bool preprocesses(const Data& data);

/// Each of these takes a scenario whose other defaults are filled in.
void assume_preprocessing(Scenario& scenario);
[[nodiscard]] double busy_threads(const Scenario& scenario);
[[nodiscard]] double preprocess_rate(const Scenario& scenario);

}  // namespace stepsim::sim
