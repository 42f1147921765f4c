#include <algorithm>

#include "core/error.hpp"
#include "topology/checks.hpp"
#include "topology/machine.hpp"
#include "topology/resize.hpp"

namespace stepsim::topology {
namespace {

constexpr BytesPerSecond gigabit_per_second = gigabyte_per_second / 8;

/// A default that no longer applies, since the cluster was changed after it was filled in.
template <class... T>
void withdraw(Setting<T>&... settings) {
  ((settings = settings.stated() ? settings : Setting<T>{}), ...);
}

/// An SXM module or a superchip, as opposed to a card.
bool on_board(const Gpu& gpu) { return gpu.nvlink > NvlinkKind::pairs; }
bool is_superchip(const Gpu& gpu) { return gpu.coherent_host_link.value() > 0; }
bool any_geforce(const Cluster& cluster) {
  return std::ranges::count(*cluster.gpu, Market::geforce, &Gpu::market) > 0;
}

/// The host is taken to be as new as this one.
const Gpu& newest(const Cluster& cluster) {
  return *std::ranges::max_element(*cluster.gpu, {}, &Gpu::architecture);
}

struct Cpu {
  int cores = 0;
  double memory_gigabytes_per_second = 0;
};

Cpu usual_cpu(const Gpu& gpu, bool desktop) {
  if (is_superchip(gpu)) return {72, 500};  // Grace
  // Two channels of DDR4-3200 or DDR5-4800.
  if (desktop) return gpu.architecture < Architecture::ada ? Cpu{12, 51} : Cpu{16, 77};
  // Six channels of DDR4-2666; eight of DDR4-3200; eight of DDR5-4800.
  if (gpu.pcie_generation <= 3) return {20, 128};
  if (gpu.pcie_generation == 4) return {on_board(gpu) ? 48 : 32, 205};
  return {56, 307};
}

void complete_host(Cluster& cluster) {
  const Gpu& gpu = newest(cluster);
  const int gpus = *cluster.gpus_per_node;
  cluster.pcie.assume({{gpu.pcie_generation, 16}});
  cluster.sockets.assume(is_superchip(gpu) ? gpus : (gpus > 4 ? 2 : 1));

  const bool desktop = gpu.market != Market::datacenter && gpus <= 2 && *cluster.sockets == 1;
  const Cpu cpu = usual_cpu(gpu, desktop);
  cluster.cpu_cores.assume(cpu.cores * *cluster.sockets);
  // So many cores mean a second CPU, whose memory serves too though no GPU hangs on it.
  const int cpus =
      std::max(*cluster.sockets, !desktop && *cluster.cpu_cores >= 2 * cpu.cores ? 2 : 1);
  cluster.ram_speed.assume(cpu.memory_gigabytes_per_second * cpus * gigabyte_per_second);
  cluster.nvme_speed.assume((desktop ? 3 : 6) * gigabyte_per_second);

  cluster.gpu_memory_in_use.assume(Bytes{0});
  if (gpus_alike(cluster)) {
    cluster.power_limit.assume(gpu.power);
    cluster.gpu_memory.assume(gpu.memory);
  } else {
    withdraw(cluster.power_limit, cluster.gpu_memory);
  }
}

void complete_peers(Cluster& cluster) {
  const int gpus = *cluster.gpus_per_node;
  if (gpus == 1) {
    withdraw(cluster.nvlink, cluster.p2p, cluster.gpus_per_pcie_switch);
    return;
  }
  const Gpu& gpu = newest(cluster);
  const bool alike = gpus_alike(cluster);

  // A bridge is bought apart, so a card has none unless the user says so.
  NvlinkKind nvlink = alike && on_board(gpu) ? gpu.nvlink : NvlinkKind::none;
  if (nvlink == NvlinkKind::mesh && gpus > 8) nvlink = NvlinkKind::nvswitch;
  cluster.nvlink.assume({nvlink});
  cluster.p2p.assume(alike && !any_geforce(cluster));
  cluster.gpus_per_pcie_switch.assume(1);
}

Seconds usual_latency(NetworkKind kind) {
  if (kind == NetworkKind::infiniband) return 2 * microsecond;
  if (kind == NetworkKind::roce) return 3 * microsecond;
  return (kind == NetworkKind::efa ? 15 : 25) * microsecond;
}

void complete_network(Cluster& cluster) {
  Network& network = cluster.network;
  if (*cluster.nodes == 1) {
    withdraw(network.kind, network.speed, network.nics_per_node, network.gpudirect,
             network.latency);
    return;
  }
  const Gpu& gpu = newest(cluster);
  const bool slow = network.speed.stated() && *network.speed < 100 * gigabit_per_second;
  const bool asks_for_rdma = network.gpudirect.stated() && *network.gpudirect;
  network.kind.assume((on_board(gpu) && !slow) || asks_for_rdma ? NetworkKind::infiniband
                                                                : NetworkKind::ethernet);
  const bool rdma = *network.kind != NetworkKind::ethernet;

  // A DGX has a port for each GPU from the A100 on, and one for two before. Whoever states a speed
  // and no count means one port.
  const int gpus = *cluster.gpus_per_node;
  const int dgx_ports = gpu.architecture < Architecture::ampere ? (gpus + 1) / 2 : gpus;
  network.nics_per_node.assume(rdma && on_board(gpu) && !network.speed.stated() ? dgx_ports : 1);

  double gigabits = rdma ? 100 : 10;
  if (rdma && on_board(gpu) && network.kind != NetworkKind::efa && gpu.pcie_generation >= 4) {
    gigabits = gpu.pcie_generation == 4 ? 200 : 400;
  }
  network.speed.assume(gigabits * gigabit_per_second);

  // NCCL uses GPUDirect only where the GPU and the NIC meet below the CPU.
  const bool by_nic = on_board(gpu) || cluster.gpus_per_pcie_switch.value_or(1) > 1;
  network.gpudirect.assume(rdma && by_nic && !any_geforce(cluster));
  network.latency.assume(usual_latency(*network.kind));

  if (network.oversubscription.value_or(1) == 1) return;
  constexpr int leaf_ports = 32;  // Half of a 64-port switch.
  network.rails.assume(*network.nics_per_node > 1);
  network.nodes_per_leaf.assume(
      std::max(1, leaf_ports / (*network.rails ? 1 : *network.nics_per_node)));
  network.scattered.assume(false);
}

}  // namespace

void complete(Cluster& cluster, std::vector<std::string>& notes) {
  if (!cluster.gpu.has_value() || cluster.gpu->empty()) {
    throw InputError("cluster.gpu", "is missing", "name a GPU, such as rtx-4090 or a100-sxm-80gb");
  }
  const std::size_t slots = cluster.pcie.stated() ? cluster.pcie->size() : 1;
  cluster.gpus_per_node.assume(static_cast<int>(
      cluster.gpu->size() > 1 ? cluster.gpu->size() : std::max<std::size_t>(slots, 1)));
  cluster.nodes.assume(1);
  if (cluster.measured) follow_measured_machine(cluster, notes);
  check(cluster);

  complete_host(cluster);
  complete_peers(cluster);
  complete_network(cluster);
  remark(cluster, notes);
}

}  // namespace stepsim::topology
