#pragma once

#include <vector>

#include "core/cluster.hpp"
#include "core/link_parameters.hpp"
#include "core/scenario.hpp"
#include "sim/collectives/rings.hpp"
#include "sim/collectives/routes.hpp"

namespace stepsim::sim {

/// One algorithm with one protocol. For a buffer of b bytes on a route of rate r:
///
///     transfer = b wire_bytes / min(efficiency r, ceiling)
///     time     = latency + min(fill sqrt(latency transfer), most_fill transfer) + transfer
///
/// The middle term is the pipeline's. Small chunks pay the latency often, and large ones are slow
/// to reach the last rank; at the best size both cost the geometric mean. At worst nothing
/// overlaps: a ring's steps each wait for the last one's chunk, and a tree's levels each pass on
/// the whole.
struct Candidate {
  Algorithm algorithm = Algorithm::ring;
  Seconds latency;
  double wire_bytes = 1;
  double efficiency = 1;
  BytesPerSecond ceiling;  ///< Of the kernels, whatever the links.
  double fill = 0;
  double most_fill = 1;
};

/// How long a microsecond of NCCL's tables takes within a node of this cluster.
[[nodiscard]] Seconds table_unit(const Cluster& cluster, const LinkParameters& parameters);

/// What NCCL may run for `op` on `ranks` ranks, of which `local` are in one node.
[[nodiscard]] std::vector<Candidate> candidates(CollectiveOp op, int ranks, const LocalGroup& local,
                                                const Cluster& cluster,
                                                const LinkParameters& parameters);

}  // namespace stepsim::sim
