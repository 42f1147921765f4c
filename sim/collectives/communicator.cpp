#include "sim/collectives/communicator.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <limits>

#include "sim/collectives/protocols.hpp"
#include "sim/collectives/rings.hpp"
#include "sim/collectives/routes.hpp"

namespace stepsim::sim {
namespace {

using nccl::ProtocolKind;

constexpr std::size_t op_count = 6;

/// One algorithm with one protocol: time = latency + fill sqrt(bytes) + pace bytes.
struct Candidate {
  int route = 0;
  double amount_per_byte = 0;
  Seconds latency;
  Seconds fill;
  Seconds pace;
};

/// The hops that a chunk makes one after another.
struct Hops {
  double local = 0;
  double network = 0;
};

}  // namespace

struct Communicator::State {
  State(const topology::Machine& its_machine, Group group, const LinkParameters& its_parameters)
      : machine(its_machine),
        cluster(machine.cluster()),
        parameters(its_parameters),
        ranks(group.size),
        locals(local_groups(machine, group)) {
    route_of.fill(-1);
  }

  int route_for(Algorithm algorithm) {
    int& index = route_of[static_cast<std::size_t>(algorithm)];
    if (index < 0) {
      index = static_cast<int>(routes.size());
      routes.push_back(route(algorithm, machine, locals, ranks, parameters));
    }
    return index;
  }

  /// The group that the others wait for.
  [[nodiscard]] const LocalGroup& slowest() const {
    return *std::ranges::max_element(locals, {}, [](const LocalGroup& each) {
      return std::pair{each.nodes, -each.nvlink_hops};
    });
  }

  [[nodiscard]] Architecture architecture() const {
    return std::ranges::min_element(*cluster.gpu, {}, &Gpu::architecture)->architecture;
  }

  /// LL128 relies on 128-byte stores that arrive whole, which only NVLink and GPUDirect promise.
  [[nodiscard]] bool allows(ProtocolKind protocol, const LocalGroup& local) const {
    return protocol != ProtocolKind::ll128 ||
           (architecture() >= Architecture::volta && (local.size() == 1 || local.all_nvlink()) &&
            (local.nodes == 1 || *cluster.network.gpudirect));
  }

  [[nodiscard]] Seconds latency(const nccl::Latencies& table, Hops hops,
                                const LocalGroup& local) const {
    const double local_hop =
        std::lerp(parameters.pcie_hop_scale * table.pcie_hop,
                  parameters.nvlink_hop_scale * table.nvlink_hop, local.nvlink_hops);
    const Seconds in_nodes =
        (parameters.start_scale * table.start + hops.local * local_hop) * microsecond;
    if (hops.network == 0) return in_nodes;

    Seconds network_hop = table.network_hop * microsecond + *cluster.network.latency;
    if (cluster.network.kind == NetworkKind::efa) network_hop += Seconds{parameters.efa_hop_time};
    if (cluster.network.kind == NetworkKind::ethernet) {
      network_hop += Seconds{parameters.tcp_hop_time};
    }
    return in_nodes + hops.network * network_hop;
  }

  /// Completes a candidate that moves `wire_bytes` for each byte of the buffer, at `efficiency` of
  /// its route's rate and at most at `ceiling`.
  Candidate candidate(Algorithm algorithm, Seconds its_latency, double wire_bytes,
                      double efficiency, BytesPerSecond ceiling) {
    const int index = route_for(algorithm);
    const BytesPerSecond rate = routes[index].idle_rate;
    const Seconds pace = Bytes{wire_bytes} / std::min(efficiency * rate, ceiling);
    return {index, pace.value() * rate.value(), its_latency, {}, pace};
  }

  /// Small chunks pay each level's latency often, and large ones are slow to reach the last level.
  /// At the best size both cost the geometric mean of the latency and the transfer time.
  [[nodiscard]] Candidate pipelined(Candidate tree) const {
    tree.fill = Seconds{parameters.tree_fill * std::sqrt(tree.latency.value() * tree.pace.value())};
    return tree;
  }

  /// For each protocol, `steps` hops one after another, each with `step_bytes`.
  void add_rings(std::vector<Candidate>& all, Algorithm algorithm, Hops hops, double wire_bytes,
                 double local_bytes) {
    const LocalGroup& local = slowest();
    // A kernel also makes one step that sends nothing, which shows on NVLink with few ranks.
    BytesPerSecond kernels = unlimited;
    if (local.all_nvlink() && local.nodes == 1) {
      kernels = nvlink_rings(local) * parameters.ring_kernel_rate * gigabyte_per_second *
                wire_bytes / (wire_bytes + local_bytes);
    }
    for (const nccl::Protocol& protocol : nccl::protocols) {
      if (!allows(protocol.kind, local)) continue;
      const bool ll = protocol.kind == ProtocolKind::ll;
      all.push_back(candidate(algorithm, latency(protocol.ring, hops, local), wire_bytes,
                              protocol.ring_efficiency,
                              ll ? std::min(kernels, nccl::ll_ceiling(architecture())) : kernels));
    }
  }

  /// One lap of the ring gathers or scatters; two laps reduce for all.
  void add_laps(std::vector<Candidate>& all, double laps) {
    const int nodes = slowest().nodes;
    add_rings(all, Algorithm::ring, {laps * (ranks - nodes), laps * (nodes - 1)},
              laps * (ranks - 1) / ranks, 1.0 / ranks);
  }

  void add_trees(std::vector<Candidate>& all) {
    const LocalGroup& local = slowest();
    const Hops hops{2.0 * (local.size() - 1), 2 * std::ceil(std::log2(local.nodes))};
    if (local.nodes > 1) {
      for (const nccl::Protocol& protocol : nccl::protocols) {
        if (!allows(protocol.kind, local)) continue;
        const bool ll = protocol.kind == ProtocolKind::ll;
        all.push_back(pipelined(candidate(Algorithm::tree, latency(protocol.tree, hops, local), 1,
                                          protocol.tree_efficiency,
                                          ll ? nccl::ll_ceiling(architecture()) / 2 : unlimited)));
      }
    }
    if (local.size() > 2 && cluster.nvlink->kind == NvlinkKind::nvswitch &&
        architecture() >= Architecture::hopper) {
      const Seconds in_switch = parameters.nvlink_hop_scale * nccl::nvls_latency * microsecond;
      const Candidate nvls =
          candidate(Algorithm::nvls,
                    in_switch + latency(nccl::protocols.back().tree, {0, hops.network}, local), 1,
                    1, unlimited);
      all.push_back(local.nodes > 1 ? pipelined(nvls) : nvls);
    }
  }

  /// Sends and receives, all posted at once. They have no LL128.
  void add_direct(std::vector<Candidate>& all, Algorithm algorithm, int remote_peers) {
    const LocalGroup& local = slowest();
    const Hops hops = local.nodes > 1 ? Hops{0, 1} : Hops{1, 0};
    const Seconds posting = remote_peers * nccl::network_post * microsecond;
    for (const nccl::Protocol& protocol : nccl::protocols) {
      if (protocol.kind == ProtocolKind::ll128) continue;
      const bool ll = protocol.kind == ProtocolKind::ll;
      all.push_back(candidate(algorithm, posting + latency(protocol.ring, hops, local), 1,
                              protocol.ring_efficiency,
                              ll ? nccl::ll_ceiling(architecture()) : unlimited));
    }
  }

  std::vector<Candidate> candidates_for(CollectiveOp op) {
    const LocalGroup& local = slowest();
    std::vector<Candidate> all;
    all.reserve(2 * nccl::protocols.size() + 1);
    switch (op) {
      case CollectiveOp::all_reduce:
        add_laps(all, 2);
        add_trees(all);
        break;
      case CollectiveOp::all_gather:
      case CollectiveOp::reduce_scatter:
        add_laps(all, 1);
        break;
      case CollectiveOp::broadcast:
        add_rings(all, local.nodes > 1 ? Algorithm::ring : Algorithm::chain,
                  {1.0 * (ranks - local.nodes), local.nodes - 1.0}, 1, 0);
        break;
      case CollectiveOp::all_to_all:
        add_direct(all, Algorithm::all_pairs, ranks - local.size());
        break;
      case CollectiveOp::send_recv:
        add_direct(all, Algorithm::next_rank, 0);
        break;
    }
    return all;
  }

  static constexpr BytesPerSecond unlimited{std::numeric_limits<double>::infinity()};

  const topology::Machine& machine;
  const Cluster& cluster;
  LinkParameters parameters;
  int ranks;
  std::vector<LocalGroup> locals;

  // Made when first asked for.
  std::vector<CollectiveRoute> routes;
  std::array<int, algorithm_count> route_of{};
  std::array<std::vector<Candidate>, op_count> candidates;
};

Communicator::Communicator(const topology::Machine& machine, Group group,
                           const LinkParameters& parameters)
    : state_(std::make_unique<State>(machine, group, parameters)) {}

Communicator::Communicator(Communicator&&) noexcept = default;
Communicator& Communicator::operator=(Communicator&&) noexcept = default;
Communicator::~Communicator() = default;

CollectiveFlow Communicator::flow(CollectiveOp op, Bytes bytes) {
  assert(state_->ranks >= 2 && !state_->locals.empty());
  std::vector<Candidate>& candidates = state_->candidates[static_cast<std::size_t>(op)];
  if (candidates.empty()) candidates = state_->candidates_for(op);

  const double root = std::sqrt(bytes.value());
  CollectiveFlow best;
  Seconds least{std::numeric_limits<double>::infinity()};
  for (const Candidate& each : candidates) {
    const Seconds latency = each.latency + each.fill * root;
    if (const Seconds time = latency + each.pace * bytes.value(); time < least) {
      least = time;
      best = {latency, each.amount_per_byte * bytes, each.route};
    }
  }
  return best;
}

std::span<const CollectiveRoute> Communicator::routes() const { return state_->routes; }

Seconds Communicator::idle_time(const CollectiveFlow& flow) const {
  return flow.latency + flow.amount / state_->routes[flow.route].idle_rate;
}

}  // namespace stepsim::sim
