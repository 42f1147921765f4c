#pragma once

#include "core/cluster.hpp"
#include "sim/collectives/routes.hpp"

namespace stepsim::sim {

/// How many times longer than at the NICs' own speed an algorithm's bytes take between nodes.
///
/// Nodes hang on leaf switches, whose uplinks to the spine carry 1 / oversubscription of what their
/// NICs can. Only the share of the traffic that leaves its leaf needs them: one hop of a ring for
/// each leaf that it visits, but most of an all-to-all. Routing is taken to be perfect, and no
/// other job is on the fabric. All rings move in step, so one slow link holds back every one.
[[nodiscard]] double fabric_slowness(Algorithm algorithm, Group group, const LocalGroup& local,
                                     const Cluster& cluster);

}  // namespace stepsim::sim
