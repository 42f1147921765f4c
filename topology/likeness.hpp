#pragma once

#include <vector>

#include "topology/node.hpp"

namespace stepsim::topology {

/// For each GPU, the first of the same kind, in the same kind of slot, bridged or not alike, and
/// with as many others on its switch and its socket. Nearness to a NIC is left out.
[[nodiscard]] std::vector<int> like_gpus(const Node& node, const Cluster& cluster);

/// For each link, the first of the same kind, direction and capacity that serves a like GPU.
[[nodiscard]] std::vector<int> like_links(const Node& node, const Cluster& cluster);

}  // namespace stepsim::topology
