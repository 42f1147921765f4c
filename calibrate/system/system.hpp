#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/cluster.hpp"
#include "core/units.hpp"

namespace stepsim::calibrate {

// What Linux and NVIDIA's driver say of one machine. Nothing here is measured or guessed: a number
// that was not found is zero, and a text is empty.

/// One PCIe link, from a port of the CPU or of a switch down to a device or a switch.
struct PcieLink {
  std::string port;  ///< Its address. Empty where a hypervisor hides it.
  std::string device;
  PcieSlot port_most{0, 0};
  PcieSlot device_most{0, 0};
  PcieSlot now{0, 0};           ///< An idle link drops to generation 1, but keeps its lanes.
  std::optional<unsigned> acs;  ///< The port's ACS control register, which only root may read.
};

struct GpuState {
  double busy = 0;  ///< The share of the last moment in which a kernel ran.
  Bytes memory_used;
  bool too_hot = false;
  bool power_brake = false;  ///< The hardware has cut the clock. A power limit alone is normal.
  Watts power_limit;
  Watts default_power_limit;
};

struct FoundGpu {
  int index = 0;  ///< As nvidia-smi counts.
  std::string name;
  std::string uuid;
  std::string address;       ///< "0000:17:00.0"
  std::string failure;       ///< Why the driver cannot reach it.
  bool partitioned = false;  ///< By MIG.

  Bytes memory;
  BytesPerSecond memory_speed;
  int capability = 0;  ///< 86 for compute capability 8.6.
  int cuda_cores = 0;

  std::vector<PcieLink> links;  ///< From the CPU down. All but the last are switches' uplinks.
  std::optional<int> numa_node;
  std::optional<int> socket;
  bool iommu_translates = false;

  /// For each NVLink that is up: the address of the GPU at its other end, or "switch".
  std::vector<std::string> nvlinks;
  int nvlinks_down = 0;
  std::map<int, bool> p2p;  ///< By the other GPU's index.
  GpuState state;
};

struct GpuDriver {
  /// `unrecorded`: the tree is another machine's, and holds no answers of its driver.
  enum class Outcome { answered, absent, failed, silent, unrecorded };
  Outcome outcome = Outcome::absent;
  std::string failure;
  std::string version;
  int cuda = 0;  ///< The newest that it runs: 12040 for 12.4.
};

struct NetworkInterface {
  std::string name;
  bool up = false;
  bool ipv4 = false;
  bool ipv6 = false;
  bool physical = false;  ///< A card, or a bond, bridge or VLAN on one.
  BytesPerSecond speed;
};

struct RdmaPort {
  std::string device;  ///< "mlx5_0"
  int number = 1;
  NetworkKind kind = NetworkKind::infiniband;
  std::string state;  ///< "ACTIVE", "INIT", "DOWN"
  BytesPerSecond speed;
  std::vector<PcieLink> links;

  [[nodiscard]] bool active() const { return state == "ACTIVE"; }
};

/// What this process may use, together with those that its launcher started beside it.
struct CpuAllowance {
  int installed = 0;  ///< Hardware threads, as are the next two.
  int in_affinity = 0;
  double usable = 0;
  int cores_in_affinity = 0;
  int cores = 0;           ///< Usable, without their second threads.
  std::string limited_by;  ///< "the cgroup's CPU quota". Empty where all are usable.
  int sockets = 0;
  int numa_nodes = 0;
};

struct RamAllowance {
  Bytes installed;
  Bytes usable;
  std::optional<Bytes> available;  ///< Of `usable`, now.
  std::string limited_by;
  std::optional<Bytes> shm;  ///< The size of /dev/shm.
  std::optional<Bytes> shm_free;
};

enum class Platform { bare_metal, virtual_machine, wsl };

/// The environment variables that bear on a job, with those of NCCL's own files.
struct Variables {
  std::map<std::string, std::string> values;
  std::map<std::string, std::string> files;  ///< Where those come from that a file sets.

  [[nodiscard]] bool has(const std::string& name) const { return values.contains(name); }
  [[nodiscard]] std::string operator[](const std::string& name) const {
    return has(name) ? values.at(name) : "";
  }
};

struct System {
  Platform platform = Platform::bare_metal;
  bool container = false;
  Variables variables;
  CpuAllowance cpu;
  RamAllowance ram;

  GpuDriver driver;
  /// Those that a job would see, by address. Unless the driver answered they are those on the PCI
  /// bus, of which little is known and which CUDA may not be able to use.
  std::vector<FoundGpu> gpus;
  int hidden_gpus = 0;  ///< By CUDA_VISIBLE_DEVICES.

  std::vector<NetworkInterface> interfaces;  ///< In the kernel's order.
  std::vector<RdmaPort> rdma_ports;
};

}  // namespace stepsim::calibrate
