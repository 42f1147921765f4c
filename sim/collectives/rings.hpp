#pragma once

#include <vector>

#include "sim/collectives/communicator.hpp"
#include "topology/machine.hpp"

namespace stepsim::sim {

/// GPUs of one node in a loop.
struct Ring {
  std::vector<int> order;
  double share = 1;        ///< Of the payload.
  bool both_ways = false;  ///< Half of the share runs the other way round.
};

/// The GPUs that one group has in a node, and how they are joined.
struct LocalGroup {
  std::vector<int> gpus;
  int nodes = 1;  ///< That the whole group spans.
  std::vector<Ring> rings;
  /// With several nodes: one GPU by each NIC that the group uses. Rings enter the node there.
  std::vector<int> gateways;

  double nvlink_hops = 0;       ///< The share of a ring's hops in the node that are over NVLink.
  BytesPerSecond nvlink_speed;  ///< Nominal, of all rings together. Zero if any crosses PCIe.

  [[nodiscard]] int size() const { return static_cast<int>(gpus.size()); }
  [[nodiscard]] bool all_nvlink() const { return nvlink_speed.value() > 0; }
};

/// The groups that have GPUs in the first node, which stands for all nodes.
///
/// On a mesh, rings are packed onto the links until no other fits. Elsewhere one ring visits the
/// GPUs in the order of the PCIe tree, taking each bridge on its way; it then also runs backwards,
/// since a bridged GPU would use only one direction of its slot.
[[nodiscard]] std::vector<LocalGroup> local_groups(const topology::Machine& machine, Group group);

}  // namespace stepsim::sim
