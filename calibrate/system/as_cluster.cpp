#include "calibrate/system/as_cluster.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "calibrate/system/pci.hpp"

namespace stepsim::calibrate {
namespace {

template <class T>
bool all_equal(const std::vector<T>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end();
}

template <class T>
std::vector<T> one_if_all_equal(std::vector<T> values) {
  if (all_equal(values)) values.resize(1);
  return values;
}

bool reaches(const FoundGpu& gpu, const std::string& peer) {
  return std::ranges::count(gpu.nvlinks, peer) > 0;
}

Nvlink nvlink_of(const std::vector<FoundGpu>& gpus, const std::vector<Gpu>& models) {
  const auto on_a_switch = [](const FoundGpu& gpu) { return reaches(gpu, "switch"); };
  const auto in_a_mesh = [&](const FoundGpu& gpu) {
    return !all_equal(gpu.nvlinks) &&
           std::ranges::any_of(gpus, [&](const FoundGpu& other) { return nvlinked(gpu, other); });
  };
  if (all_equal(models) && models.front().nvlink > NvlinkKind::pairs) {
    if (std::ranges::all_of(gpus, on_a_switch)) return {NvlinkKind::nvswitch};
    if (gpus.size() <= 8 && std::ranges::all_of(gpus, in_a_mesh)) return {NvlinkKind::mesh};
  }
  Nvlink nvlink;
  std::set<std::size_t> bridged;
  for (std::size_t a = 0; a < gpus.size(); ++a) {
    for (std::size_t b = a + 1; b < gpus.size(); ++b) {
      if (bridged.contains(a) || bridged.contains(b) || !nvlinked(gpus[a], gpus[b]) ||
          models[a] != models[b] || models[a].nvlink == NvlinkKind::none) {
        continue;
      }
      bridged.insert({a, b});
      nvlink.kind = NvlinkKind::pairs;
      nvlink.bridges.emplace_back(a, b);
    }
  }
  return nvlink;
}

/// Over PCIe, so NVLinked pairs tell nothing.
void state_p2p(Cluster& cluster, const std::vector<FoundGpu>& gpus) {
  for (const FoundGpu& gpu : gpus) {
    for (const FoundGpu& other : gpus) {
      const auto status = gpu.p2p.find(other.index);
      if (status == gpu.p2p.end() || nvlinked(gpu, other)) continue;
      cluster.p2p = cluster.p2p.value_or(true) && status->second;
    }
  }
}

void state_tree(Cluster& cluster, const System& system) {
  std::vector<PcieSlot> slots;
  std::map<std::string, int> by_root_port;
  std::set<std::optional<int>> sockets;
  for (const FoundGpu& gpu : system.gpus) {
    PcieSlot slot = narrowest(gpu.links);
    slot.lanes = std::min(slot.lanes, 16);
    slots.push_back(slot);
    ++by_root_port[gpu.links.empty() ? "" : gpu.links.front().port];
    sockets.insert(gpu.socket);
  }
  if (std::ranges::count(slots, 0, &PcieSlot::lanes) == 0) cluster.pcie = one_if_all_equal(slots);
  if (!by_root_port.contains("")) {
    int most = 1;
    for (const auto& [port, count] : by_root_port) most = std::max(most, count);
    cluster.gpus_per_pcie_switch = most;
  }
  if (!sockets.contains(std::nullopt)) {
    cluster.sockets = static_cast<int>(sockets.size());
  } else if (system.cpu.sockets == 1 && system.platform != Platform::virtual_machine) {
    cluster.sockets = 1;
  }
}

/// The weakest GPU sets the pace.
void state_power(Cluster& cluster, const std::vector<FoundGpu>& gpus) {
  for (const FoundGpu& gpu : gpus) {
    const Watts limit = gpu.state.power_limit;
    if (limit <= Watts{} || limit >= gpu.state.default_power_limit) continue;
    cluster.power_limit = std::min(limit, cluster.power_limit.value_or(limit));
  }
}

void state_network(Network& network, const System& system) {
  const auto offer = [&](NetworkKind kind, BytesPerSecond speed) {
    if (speed > network.speed.value_or({})) {
      network.kind = kind;
      network.speed = speed;
      network.nics_per_node = 1;
    } else if (kind != NetworkKind::ethernet && network.kind == kind && network.speed == speed) {
      network.nics_per_node = *network.nics_per_node + 1;
    }
  };
  for (const RdmaPort& port : system.rdma_ports) {
    if (port.active()) offer(port.kind, port.speed);
  }
  if (network.kind.stated()) return;
  for (const NetworkInterface& card : system.interfaces) {
    if (card.up && (card.ipv4 || card.ipv6)) offer(NetworkKind::ethernet, card.speed);
  }
}

}  // namespace

bool nvlinked(const FoundGpu& a, const FoundGpu& b) {
  return a.index != b.index &&
         (reaches(a, b.address) || (reaches(a, "switch") && reaches(b, "switch")));
}

Cluster as_cluster(const System& system, std::vector<Gpu> models) {
  Cluster cluster;
  if (system.cpu.cores > 0) cluster.cpu_cores = system.cpu.cores;
  if (system.ram.usable > Bytes{}) cluster.ram = system.ram.usable;
  state_network(cluster.network, system);
  if (models.empty()) return cluster;

  cluster.gpus_per_node = static_cast<int>(system.gpus.size());
  if (system.gpus.size() > 1) cluster.nvlink = nvlink_of(system.gpus, models);
  state_p2p(cluster, system.gpus);
  state_tree(cluster, system);
  state_power(cluster, system.gpus);
  cluster.gpu = one_if_all_equal(std::move(models));
  return cluster;
}

std::vector<LeftOut> undiscovered(const System& system) {
  std::vector<LeftOut> missing;
  if (system.driver.outcome == GpuDriver::Outcome::failed) {
    missing.push_back({"the GPUs' links and state", "NVML says: " + system.driver.failure});
  } else if (system.driver.outcome == GpuDriver::Outcome::silent) {
    missing.push_back({"the GPUs' links and state", "NVIDIA's driver did not answer in time"});
  }
  if (!system.gpus.empty() && system.platform != Platform::bare_metal) {
    missing.push_back(
        {"PCIe switches", system.platform == Platform::wsl
                              ? "WSL2 hides the PCIe tree"
                              : "a virtual machine does not show the real PCIe tree"});
  }
  Network network;
  state_network(network, system);
  if (!network.speed.stated()) {
    missing.push_back({"the network's line rate", "no network card here tells its speed"});
  }
  return missing;
}

}  // namespace stepsim::calibrate
