#include "sim/collectives/routes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "sim/collectives/fabric.hpp"
#include "sim/collectives/protocols.hpp"

namespace stepsim::sim {
namespace {

using topology::Machine;

/// What the busiest node sends, and receives, for each byte that a double binary tree sums. Each
/// tree takes half; a node is a leaf of one, and in the other has a parent and up to two children.
double tree_traffic(int nodes) { return std::min(nodes, 4) / 2.0; }

/// Sums the transfers of one algorithm over the links of a node.
class Router {
 public:
  Router(const Machine& machine, int ranks, const LinkParameters& parameters)
      : machine_(machine),
        cluster_(machine.cluster()),
        parameters_(parameters),
        ranks_(ranks),
        traffic_(machine.links().size()) {}

  void add(Algorithm algorithm, const LocalGroup& local) {
    switch (algorithm) {
      case Algorithm::ring:
        return add_rings(local, true);
      case Algorithm::chain:
        return add_rings(local, false);
      case Algorithm::tree:
        return add_tree(local);
      case Algorithm::nvls:
        return add_nvls(local);
      case Algorithm::all_pairs:
        return add_all_pairs(local);
      case Algorithm::next_rank:
        return add_next_rank(local);
    }
  }

  [[nodiscard]] std::vector<topology::Load> loads() const { return traffic_.loads(); }

  /// What the process that sends most to other nodes can keep up.
  [[nodiscard]] BytesPerSecond rate_limit() const {
    if (busiest_sender_ == 0) return BytesPerSecond{std::numeric_limits<double>::infinity()};
    BytesPerSecond rate = parameters_.network_window * mib / (2 * *cluster_.network.latency);
    if (cluster_.network.kind == NetworkKind::ethernet) {
      rate = std::min(rate, parameters_.tcp_rate * gigabyte_per_second);
    }
    return rate / busiest_sender_;
  }

 private:
  /// How much of a hop over PCIe goes through host memory. Where P2P works, NCCL still avoids it
  /// across a CPU on some hosts and versions. Whoever patches it into a GeForce also forces it on.
  [[nodiscard]] double staged_share(int from, int to) const {
    if (!*cluster_.p2p) return 1;
    const bool direct = *cluster_.gpus_per_node <= 2 || machine_.share_pcie_switch(from, to) ||
                        cluster_.gpu_at(from).market == Market::geforce;
    return direct ? 0 : std::min(parameters_.detour_share, 1.0);
  }

  void hop(int from, int to, double weight) {
    if (machine_.add_nvlink(traffic_, from, to, weight)) return;
    const double staged = staged_share(from, to);
    if (staged > 0) machine_.add_staged(traffic_, from, to, weight * staged);
    if (staged < 1) machine_.add_peer(traffic_, from, to, weight * (1 - staged));
  }

  void cross_network(int sender, int receiver, int nic, double weight) {
    machine_.add_send(traffic_, sender, nic, weight);
    machine_.add_receive(traffic_, receiver, nic, weight);
  }

  /// Each GPU of `gpus` exchanges `weight` with other nodes, by its nearest NIC.
  void exchange(std::span<const int> gpus, double weight) {
    for (const int gpu : gpus) cross_network(gpu, gpu, machine_.nearest_nic(gpu), weight);
    busiest_sender_ = std::max(busiest_sender_, weight);
  }

  /// The share of a loop's traffic that reaches `gpu` from the one before it and not from outside.
  static double from_within(const LocalGroup& local, int gpu) {
    const bool gateway = std::ranges::find(local.gateways, gpu) != local.gateways.end();
    return gateway ? 1 - 1.0 / static_cast<double>(local.gateways.size()) : 1;
  }

  /// Calls `visit(from, to)` for each hop of a loop.
  static void for_hops(const Ring& ring, const auto& visit) {
    int from = ring.order.back();
    for (const int to : ring.order) visit(std::exchange(from, to), to);
  }

  /// Between nodes there is a copy of each ring for each gateway, cut open before that GPU.
  void add_rings(const LocalGroup& local, bool closed) {
    const int root = closed || local.nodes > 1 ? -1 : local.gpus.front();
    for (const Ring& ring : local.rings) {
      const double backward = ring.both_ways ? ring.share / 2 : 0;
      const double forward = ring.share - backward;
      for_hops(ring, [&](int from, int to) {
        const double within = from_within(local, to);
        if (within > 0 && to != root) hop(from, to, forward * within);
        if (within > 0 && from != root && ring.both_ways) hop(to, from, backward * within);
        if (within == 1) return;
        // With NVLink and GPUDirect, NCCL ends the ring by the NIC where it began.
        const int last = local.all_nvlink() && *cluster_.network.gpudirect ? to : from;
        const int nic = machine_.nearest_nic(to);
        cross_network(last, to, nic, forward * (1 - within));
        if (ring.both_ways) cross_network(to, last, nic, backward * (1 - within));
      });
    }
    if (local.nodes > 1) {
      busiest_sender_ = std::max(busiest_sender_, 1.0 / static_cast<double>(local.gateways.size()));
    }
  }

  void add_tree_between_nodes(const LocalGroup& local) {
    if (local.nodes == 1) return;
    exchange(local.gateways,
             tree_traffic(local.nodes) / static_cast<double>(local.gateways.size()));
  }

  void add_tree(const LocalGroup& local) {
    for (const Ring& ring : local.rings) {
      for_hops(ring, [&](int from, int to) {
        const double weight = ring.share * from_within(local, to);
        if (weight == 0) return;
        hop(from, to, weight);
        hop(to, from, weight);
      });
    }
    add_tree_between_nodes(local);
  }

  /// A GPU sends its buffer to be summed, and then its own part of the sum to be handed out.
  void add_nvls(const LocalGroup& local) {
    const double share =
        parameters_.nvls_share * nccl::nvls_efficiency(cluster_.gpu_at(0).architecture);
    const double weight = (1 + 1.0 / local.size()) * parameters_.nvlink_share / share;
    if (local.size() > 1) {
      for_hops(local.rings.front(), [&](int from, int to) { hop(from, to, weight); });
    }
    add_tree_between_nodes(local);
  }

  void add_all_pairs(const LocalGroup& local) {
    for (const int from : local.gpus) {
      for (const int to : local.gpus) {
        if (from != to) hop(from, to, 1.0 / ranks_);
      }
    }
    if (local.nodes > 1) exchange(local.gpus, 1 - static_cast<double>(local.size()) / ranks_);
  }

  void add_next_rank(const LocalGroup& local) {
    const std::vector<int>& gpus = local.gpus;
    for (int place = 1; place < local.size(); ++place) hop(gpus[place - 1], gpus[place], 1);
    if (local.nodes == 1) return hop(gpus.back(), gpus.front(), 1);
    machine_.add_send(traffic_, gpus.back(), machine_.nearest_nic(gpus.back()), 1);
    machine_.add_receive(traffic_, gpus.front(), machine_.nearest_nic(gpus.front()), 1);
    busiest_sender_ = 1;
  }

  const Machine& machine_;
  const Cluster& cluster_;
  const LinkParameters& parameters_;
  int ranks_;
  topology::Traffic traffic_;
  double busiest_sender_ = 0;
};

/// A channel is one thread block, and so one SM. NCCL runs two for each ring.
int channels(Algorithm algorithm, const LocalGroup& local, const Cluster& cluster) {
  if (algorithm == Algorithm::nvls) return 16;
  int rings = local.nvlink_hops > 0 ? 2 : 1;
  if (local.all_nvlink()) rings = nvlink_rings(local);
  if (local.nodes > 1) rings = static_cast<int>(local.gateways.size());
  const Gpu& gpu = cluster.gpu_at(local.gpus.front());
  return std::min({2 * rings, gpu.architecture < Architecture::blackwell ? 24 : 32, gpu.sms / 2});
}

}  // namespace

int nvlink_rings(const LocalGroup& local) {
  constexpr BytesPerSecond one_ring = 25 * gigabyte_per_second;
  constexpr double rounding = 1e-9;
  return static_cast<int>(
      std::clamp(std::ceil(local.nvlink_speed / one_ring - rounding), 1.0, 1e6));
}

CollectiveRoute route(Algorithm algorithm, const Machine& machine,
                      std::span<const LocalGroup> locals, Group group,
                      const LinkParameters& parameters) {
  constexpr std::array<std::string_view, algorithm_count> names{"ring", "ring",   "tree",
                                                                "nvls", "direct", "direct"};
  Router router(machine, group.size, parameters);
  for (const LocalGroup& local : locals) router.add(algorithm, local);

  CollectiveRoute result{.loads = router.loads(),
                         .rate_limit = router.rate_limit(),
                         .sms = channels(algorithm, locals.front(), machine.cluster()),
                         .algorithm = names.at(static_cast<std::size_t>(algorithm))};
  if (algorithm == Algorithm::nvls && locals.front().nodes > 1) result.algorithm = "nvls-tree";
  const double slowness = fabric_slowness(algorithm, group, locals.back(), machine.cluster());
  for (topology::Load& load : result.loads) {
    if (machine.links()[load.link].cause == Cause::network) load.weight *= slowness;
  }
  const auto [link, rate] = topology::bottleneck(result.loads, machine.links());
  result.idle_rate = std::min(rate, result.rate_limit);
  result.cause = result.rate_limit < rate ? Cause::network : machine.links()[link].cause;
  return result;
}

}  // namespace stepsim::sim
