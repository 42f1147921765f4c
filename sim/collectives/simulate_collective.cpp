#include <cmath>

#include "core/error.hpp"
#include "sim/collectives/communicator.hpp"
#include "sim/measured/calibration.hpp"

namespace stepsim::sim {
namespace {

/// nccl-tests' bus bandwidth over its algorithm bandwidth.
double bus_factor(CollectiveOp op, int ranks) {
  if (op == CollectiveOp::broadcast || op == CollectiveOp::send_recv) return 1;
  return (op == CollectiveOp::all_reduce ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

std::string limit_in_words(const topology::Machine& machine, const CollectiveRoute& route,
                           const CollectiveFlow& flow) {
  if (flow.latency > flow.amount / route.idle_rate) return "latency";
  const auto [link, rate] = topology::bottleneck(route.loads, machine.links());
  if (rate <= route.rate_limit) return machine.link_name(link);
  return machine.cluster().network.kind == NetworkKind::ethernet
             ? "what one process moves through its TCP sockets"
             : "what NCCL keeps in flight during a round trip";
}

}  // namespace

CollectiveResult simulate_collective(const CollectiveScenario& scenario,
                                     const LinkParameters& parameters) {
  CollectiveResult result{.scenario = scenario};
  Cluster& cluster = result.scenario.cluster;
  topology::complete(cluster, result.notes);
  result.scenario.op.assume(CollectiveOp::all_reduce);
  if (cluster.gpus() < 2) {
    throw InputError("cluster.gpus_per_node", "a collective needs at least two GPUs",
                     "raise cluster.gpus_per_node or cluster.nodes");
  }
  const Bytes bytes = scenario.bytes.value_or(Bytes{-1});
  if (bytes.value() < 0 || !std::isfinite(bytes.value())) {
    throw InputError("collective.bytes",
                     scenario.bytes.has_value() ? "is not a size" : "is missing",
                     "give the size of the whole buffer, such as 256MiB");
  }

  const CollectiveOp op = *result.scenario.op;
  if (cluster.measured) Calibration(cluster).add_notes(result.notes);
  const LinkParameters links = calibrated_links(cluster, parameters);
  const topology::Machine machine(cluster, links);
  Communicator communicator(machine, {.size = cluster.gpus()}, links);
  const CollectiveFlow flow = communicator.flow(op, bytes);
  const CollectiveRoute& route = communicator.routes()[flow.route];
  result.time = communicator.idle_time(flow);
  result.algorithm_bandwidth = bytes / result.time;
  result.bus_bandwidth = bus_factor(op, cluster.gpus()) * result.algorithm_bandwidth;
  result.algorithm = route.algorithm;
  result.limited_by = limit_in_words(machine, route, flow);
  return result;
}

}  // namespace stepsim::sim
