#include "sim/collectives/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "sim/collectives/protocols.hpp"

namespace stepsim::sim {
namespace {

using nccl::Protocol;
using nccl::ProtocolKind;

constexpr BytesPerSecond unlimited{std::numeric_limits<double>::infinity()};

/// The hops that a chunk makes one after another.
struct Hops {
  double local = 0;
  double network = 0;
};

class Tuner {
 public:
  Tuner(int ranks, const LocalGroup& local, const Cluster& cluster,
        const LinkParameters& parameters)
      : ranks_(ranks),
        local_(local),
        cluster_(cluster),
        parameters_(parameters),
        oldest_(std::ranges::min_element(*cluster.gpu, {}, &Gpu::architecture)->architecture),
        table_unit_(table_unit(cluster, parameters)) {
    all_.reserve(2 * nccl::protocols.size() + 1);
  }

  std::vector<Candidate> list(CollectiveOp op) && {
    switch (op) {
      case CollectiveOp::all_reduce:
        add_laps(2);
        add_trees();
        add_nvls();
        break;
      case CollectiveOp::all_gather:
      case CollectiveOp::reduce_scatter:
        add_laps(1);
        break;
      case CollectiveOp::broadcast:
        add_steps(local_.nodes > 1 ? Algorithm::ring : Algorithm::chain, lap_hops(1), 1, 0);
        break;
      case CollectiveOp::all_to_all:
        add_direct(Algorithm::all_pairs, ranks_ - local_.size());
        break;
      case CollectiveOp::send_recv:
        add_direct(Algorithm::next_rank, 0);
        break;
    }
    return std::move(all_);
  }

 private:
  [[nodiscard]] bool nvlink_only() const { return local_.all_nvlink() && local_.nodes == 1; }

  /// LL128 relies on 128-byte stores that arrive whole, which only NVLink and GPUDirect promise.
  [[nodiscard]] bool allows(const Protocol& protocol) const {
    return protocol.kind != ProtocolKind::ll128 ||
           (oldest_ >= Architecture::volta && (local_.size() == 1 || local_.all_nvlink()) &&
            (local_.nodes == 1 || *cluster_.network.gpudirect));
  }

  [[nodiscard]] Seconds latency(const nccl::Latencies& table, Hops hops) const {
    const double pcie_hop = parameters_.pcie_hop_scale * table.pcie_hop;
    const double nvlink_hop = std::min(pcie_hop, parameters_.nvlink_hop_scale * table.nvlink_hop);
    const double local_hop = std::lerp(pcie_hop, nvlink_hop, local_.nvlink_hops);
    const Seconds in_nodes =
        (parameters_.start_scale * table.start + hops.local * local_hop) * table_unit_;
    if (hops.network == 0) return in_nodes;

    const Network& network = cluster_.network;
    Seconds network_hop = table.network_hop * microsecond + *network.latency;
    if (network.kind == NetworkKind::efa) network_hop += Seconds{parameters_.efa_hop_time};
    if (network.kind == NetworkKind::ethernet) network_hop += Seconds{parameters_.tcp_hop_time};
    return in_nodes + hops.network * network_hop;
  }

  [[nodiscard]] BytesPerSecond protocol_ceiling(const Protocol& protocol) const {
    return protocol.kind == ProtocolKind::ll ? nccl::ll_ceiling(oldest_) : unlimited;
  }

  /// What a GPU's channels get through, sent or not. Only NVLink is quick enough for it to show.
  [[nodiscard]] BytesPerSecond kernel_rate() const {
    if (!nvlink_only()) return unlimited;
    return nvlink_rings(local_) * parameters_.ring_kernel_rate * gigabyte_per_second;
  }

  /// NVLink's many channels get few chunks each. The few of PCIe or a network stay full.
  [[nodiscard]] double ring_fill() const { return nvlink_only() ? parameters_.ring_fill : 0; }

  [[nodiscard]] Hops lap_hops(double laps) const {
    return {laps * (ranks_ - local_.nodes), laps * (local_.nodes - 1)};
  }

  [[nodiscard]] double tree_network_hops() const { return 2 * std::ceil(std::log2(local_.nodes)); }

  /// For each byte of the buffer, a rank sends `wire_bytes` and writes `kept_bytes` for itself.
  void add_steps(Algorithm algorithm, Hops hops, double wire_bytes, double kept_bytes) {
    const BytesPerSecond kernels = kernel_rate() * wire_bytes / (wire_bytes + kept_bytes);
    for (const Protocol& protocol : nccl::protocols) {
      if (!allows(protocol)) continue;
      all_.push_back({algorithm, latency(protocol.ring, hops), wire_bytes, protocol.ring_efficiency,
                      std::min(kernels, protocol_ceiling(protocol)), ring_fill()});
    }
  }

  /// One lap of the ring gathers or scatters; two laps reduce for all.
  void add_laps(double laps) {
    add_steps(Algorithm::ring, lap_hops(laps), laps * (ranks_ - 1) / ranks_, 1.0 / ranks_);
  }

  /// Within one node a tree is a chain, with no fewer hops than the ring.
  void add_trees() {
    if (local_.nodes == 1) return;
    const Hops hops{2.0 * (local_.size() - 1), tree_network_hops()};
    for (const Protocol& protocol : nccl::protocols) {
      if (!allows(protocol)) continue;
      all_.push_back({Algorithm::tree, latency(protocol.tree, hops), 1, protocol.tree_efficiency,
                      protocol_ceiling(protocol) / 2, parameters_.tree_fill,
                      hops.local + hops.network});
    }
  }

  void add_nvls() {
    if (local_.size() <= 2 || cluster_.nvlink->kind != NvlinkKind::nvswitch ||
        oldest_ < Architecture::hopper) {
      return;
    }
    const Seconds in_switch = parameters_.nvlink_hop_scale * nccl::nvls_latency * table_unit_;
    all_.push_back({Algorithm::nvls,
                    in_switch + latency(nccl::protocols.back().tree, {0, tree_network_hops()}), 1,
                    1, unlimited, local_.nodes > 1 ? parameters_.tree_fill : ring_fill(),
                    1 + tree_network_hops()});
  }

  /// Sends and receives, all posted at once. They have no LL128.
  void add_direct(Algorithm algorithm, int remote_peers) {
    const Hops hops = local_.nodes > 1 ? Hops{0, 1} : Hops{1, 0};
    const Seconds posting = remote_peers * nccl::network_post * microsecond;
    for (const Protocol& protocol : nccl::protocols) {
      if (protocol.kind == ProtocolKind::ll128) continue;
      all_.push_back({algorithm, posting + latency(protocol.ring, hops), 1,
                      protocol.ring_efficiency, std::min(kernel_rate(), protocol_ceiling(protocol)),
                      ring_fill()});
    }
  }

  int ranks_;
  const LocalGroup& local_;
  const Cluster& cluster_;
  const LinkParameters& parameters_;
  Architecture oldest_;
  Seconds table_unit_;
  std::vector<Candidate> all_;
};

}  // namespace

Seconds table_unit(const Cluster& cluster, const LinkParameters& parameters) {
  // Kernels poll and fence in clock cycles, but for the B200, whose memory spans two dies.
  const Architecture oldest =
      std::ranges::min_element(*cluster.gpu, {}, &Gpu::architecture)->architecture;
  const bool two_dies =
      oldest >= Architecture::blackwell && cluster.gpu_at(0).memory_kind == MemoryKind::hbm;
  const bool fast = oldest >= Architecture::ada && !two_dies;
  return (fast ? parameters.fast_clock_latency : 1) * microsecond;
}

std::vector<Candidate> candidates(CollectiveOp op, int ranks, const LocalGroup& local,
                                  const Cluster& cluster, const LinkParameters& parameters) {
  return Tuner(ranks, local, cluster, parameters).list(op);
}

}  // namespace stepsim::sim
