#include "sim/collectives/fabric.hpp"

#include <algorithm>

namespace stepsim::sim {
namespace {

double share_over_spine(Algorithm algorithm, Group group, const LocalGroup& local,
                        const Cluster& cluster) {
  const Network& network = cluster.network;
  if (*network.scattered) return 1;
  const double leaf = *network.nodes_per_leaf;
  const double apart = std::max(1.0, 1.0 * group.stride / *cluster.gpus_per_node);
  const double together = std::max(1.0, leaf / apart);  // Of the group's nodes, on one leaf.
  if (algorithm != Algorithm::all_pairs) return *cluster.nodes <= leaf ? 0 : 1 / together;

  // A rail joins only NICs of one number. With NVLink, NCCL changes rails inside the node.
  const double rails =
      *network.rails && !local.all_nvlink() ? static_cast<double>(local.gateways.size()) : 1;
  return 1 - std::min(1.0, (together - 1) / (local.nodes - 1)) / rails;
}

}  // namespace

double fabric_slowness(Algorithm algorithm, Group group, const LocalGroup& local,
                       const Cluster& cluster) {
  if (local.nodes == 1) return 1;
  const double slowest_link = 1 / cluster.network.slow_link.value_or(1);
  const double oversubscription = cluster.network.oversubscription.value_or(1);
  if (oversubscription == 1) return slowest_link;
  return std::max(slowest_link,
                  oversubscription * share_over_spine(algorithm, group, local, cluster));
}

}  // namespace stepsim::sim
