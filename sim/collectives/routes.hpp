#pragma once

#include <cstddef>
#include <span>

#include "core/link_parameters.hpp"
#include "sim/collectives/communicator.hpp"
#include "sim/collectives/rings.hpp"

namespace stepsim::sim {

/// The patterns in which collectives move data. Each says what one byte of a flow's amount is.
enum class Algorithm : char {
  ring,   ///< A byte over every hop of the loop.
  chain,  ///< The same without the hop into the root.
  /// A byte of the buffer: along a chain in each node and a double binary tree between nodes, first
  /// towards the root and then back.
  tree,
  nvls,       ///< A byte of the buffer: summed by the NVSwitch, and by the tree between nodes.
  all_pairs,  ///< A byte of each rank's buffer, an equal part of which goes to each rank.
  next_rank,  ///< A byte from each rank to the next, by its own NIC where that is in another node.
};
inline constexpr std::size_t algorithm_count = 6;

[[nodiscard]] CollectiveRoute route(Algorithm algorithm, const topology::Machine& machine,
                                    std::span<const LocalGroup> locals, Group group,
                                    const LinkParameters& parameters);

/// How many rings NCCL lays over the NVLinks of a group that needs no others.
[[nodiscard]] int nvlink_rings(const LocalGroup& local);

}  // namespace stepsim::sim
