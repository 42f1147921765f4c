#pragma once

#include <string>
#include <vector>

#include "core/cluster.hpp"

namespace stepsim::topology {

/// A job may use more or fewer GPUs than a measured machine has. It takes the first ones, with
/// their slots, bridges and sockets; more repeat the pattern. What the user changed is left alone.
/// `cluster` has measured rates and both of its counts.
void follow_measured_machine(Cluster& cluster, std::vector<std::string>& notes);

/// `machine` with other counts, completed.
[[nodiscard]] Cluster resized(const Cluster& machine, int gpus_per_node, int nodes);

}  // namespace stepsim::topology
