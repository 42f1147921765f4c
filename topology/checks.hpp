#pragma once

#include <string>
#include <vector>

#include "core/cluster.hpp"

namespace stepsim::topology {

/// Throws InputError where the stated keys describe hardware that cannot exist.
/// `gpu`, `gpus_per_node` and `nodes` have values.
void check(const Cluster& cluster);

/// Appends what is odd about a complete cluster, yet accepted.
void remark(const Cluster& cluster, std::vector<std::string>& notes);

/// Whether a node's GPUs are all of one kind.
[[nodiscard]] bool gpus_alike(const Cluster& cluster);

}  // namespace stepsim::topology
