#pragma once

#include <functional>
#include <vector>

#include "core/cluster.hpp"

namespace stepsim::planner {

/// The part of a machine that a job uses.
struct Placement {
  Cluster cluster;           ///< Of that part alone, on the whole machine's host.
  std::vector<int> devices;  ///< Of each node, numbered as in the whole machine.
};

/// The parts worth a try whose number of GPUs is `usable`, the fewest GPUs first.
///
/// Within a node: for each count, and each kind of card or all kinds, the GPUs on as few sockets as
/// can be and on more, with bridged pairs or the widest slots first, on shared PCIe switches or one
/// to a switch. Across nodes: as many of each node's GPUs as are usable. Where more than 32 counts
/// of nodes are usable, the larger ones go in steps of at most an eighth.
[[nodiscard]] std::vector<Placement> placements_of(const Cluster& cluster,
                                                   const std::function<bool(int gpus)>& usable);

/// With its defaults. Throws InputError for hardware that cannot exist.
[[nodiscard]] Cluster completed(Cluster cluster);

}  // namespace stepsim::planner
