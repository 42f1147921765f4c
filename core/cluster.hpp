#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/gpu.hpp"
#include "core/setting.hpp"
#include "core/units.hpp"

namespace stepsim {

struct Nvlink {
  NvlinkKind kind = NvlinkKind::none;
  /// With `pairs`: the bridged GPUs. Empty means every adjacent pair.
  std::vector<std::pair<int, int>> bridges;
  bool operator==(const Nvlink&) const = default;
};

struct PcieSlot {
  int generation = 4;
  int lanes = 16;
  bool operator==(const PcieSlot&) const = default;
};

enum class NetworkKind { ethernet, roce, infiniband, efa };

struct Network {
  Setting<NetworkKind> kind;
  Setting<BytesPerSecond> speed;
  Setting<int> nics_per_node;
  Setting<bool> gpudirect;
  Setting<Seconds> latency;
  Setting<double> oversubscription;
  Setting<int> nodes_per_leaf;
  Setting<bool> rails;
  Setting<bool> scattered;
  Setting<double> slow_link;
};

struct MeasuredRates;

/// The machines of a job. All nodes are alike. core/keys.hpp says what each key means.
struct Cluster {
  Setting<std::vector<Gpu>> gpu;  ///< One entry for all, or one for each GPU of a node.
  Setting<int> gpus_per_node;
  Setting<int> nodes{1};
  Setting<Nvlink> nvlink;
  Setting<std::vector<PcieSlot>> pcie;  ///< One entry for all, or one for each GPU of a node.
  Setting<bool> p2p;
  Setting<int> sockets;
  Setting<int> gpus_per_pcie_switch;
  Setting<int> cpu_cores;
  Setting<Bytes> ram;  ///< Absent: enough.
  Setting<BytesPerSecond> ram_speed;
  Setting<BytesPerSecond> nvme_speed;
  Setting<Watts> power_limit;
  Setting<Bytes> gpu_memory;
  Setting<Bytes> gpu_memory_in_use;
  Setting<double> slow_gpu;
  Network network;
  std::shared_ptr<const MeasuredRates> measured;  ///< From a profile; null where there is none.

  [[nodiscard]] int gpus() const { return *gpus_per_node * *nodes; }
  [[nodiscard]] const Gpu& gpu_at(int slot) const { return (*gpu)[gpu->size() == 1 ? 0 : slot]; }
};

}  // namespace stepsim
