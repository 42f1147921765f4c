#include "topology/node.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

namespace stepsim::topology {
namespace {

struct MeshEdge {
  int a;
  int b;
  int links;
};

/// The hybrid cube mesh of a DGX-1 with V100s, as `nvidia-smi topo -m` lists it.
constexpr int cube_links_per_gpu = 6;
// clang-format off
constexpr auto cube_mesh = std::to_array<MeshEdge>({
    {0, 1, 1}, {0, 2, 1}, {0, 3, 2}, {1, 2, 2}, {1, 3, 1}, {2, 3, 2},
    {4, 5, 1}, {4, 6, 1}, {4, 7, 2}, {5, 6, 2}, {5, 7, 1}, {6, 7, 2},
    {0, 4, 2}, {1, 5, 2}, {2, 6, 1}, {3, 7, 1}});
// clang-format on

/// The first of `count` things that falls to the `share`th of `shares` even shares.
int first_of(int share, int shares, int count) { return (share * count + shares - 1) / shares; }

class Builder {
 public:
  Builder(const Cluster& cluster, const LinkParameters& parameters)
      : cluster_(cluster), parameters_(parameters), gpus_(*cluster.gpus_per_node) {
    const std::size_t usual_parts = 3 * gpus_ + 8;
    node_.parts.reserve(usual_parts);
    node_.wires.reserve(usual_parts + gpus_);
    node_.links.reserve(2 * node_.wires.capacity());
    node_.gpus.reserve(gpus_);
  }

  Node build() && {
    drives_link_ = add_link(*cluster_.nvme_speed, Cause::storage);
    node_.relay_link = add_link(relay_rate(), Cause::pcie);
    const int sockets = std::min(*cluster_.sockets, gpus_);
    for (int socket = 0; socket < sockets; ++socket) {
      const int first = first_of(socket, sockets, gpus_);
      add_socket(first);
      add_gpus(first, first_of(socket + 1, sockets, gpus_));
    }
    if (gpus_ > 1) add_nvlinks();
    if (*cluster_.nodes > 1) add_nics();
    return std::move(node_);
  }

 private:
  int add_link(BytesPerSecond capacity, Cause cause) {
    node_.links.push_back({capacity, cause});
    return static_cast<int>(node_.links.size()) - 1;
  }

  int add_part(PartKind kind, std::size_t number, int gpu) {
    node_.parts.push_back({kind, static_cast<int>(number), gpu});
    return static_cast<int>(node_.parts.size()) - 1;
  }

  /// A wire with a link for each direction, which delivers `share` of the nominal speed.
  void add_wire(Wire wire, double share, Cause cause) {
    wire.down = add_link(share * wire.nominal, cause);
    wire.up = add_link(share * wire.nominal, cause);
    node_.wires.push_back(wire);
  }

  void add_pcie(int upper, int lower, PcieSlot slot) {
    add_wire({WireKind::pcie, upper, lower, raw_speed(slot), slot}, parameters_.pcie_share,
             Cause::pcie);
  }

  /// A card in a newer slot than itself runs at its own generation.
  [[nodiscard]] PcieSlot slot_of(int gpu) const {
    PcieSlot slot = (*cluster_.pcie)[cluster_.pcie->size() == 1 ? 0 : gpu];
    slot.generation = std::min(slot.generation, cluster_.gpu_at(gpu).pcie_generation);
    return slot;
  }

  /// Sixteen lanes of the host's generation, which its newest slot gives away.
  [[nodiscard]] PcieSlot host_slot() const {
    return {std::ranges::max(*cluster_.pcie, {}, &PcieSlot::generation).generation, 16};
  }

  [[nodiscard]] BytesPerSecond relay_rate() const {
    const double rate = host_slot().generation < 5
                            ? parameters_.relay_rate
                            : std::max(parameters_.relay_rate, parameters_.relay_rate_pcie5);
    return rate * gigabyte_per_second;
  }

  void add_socket(int first_gpu) {
    const std::size_t number = node_.sockets.size();
    const BytesPerSecond memory_speed = *cluster_.ram_speed / *cluster_.sockets;
    const Socket socket{.part = add_part(PartKind::socket, number, first_gpu),
                        .memory = add_part(PartKind::memory, number, first_gpu),
                        .memory_link = add_link(parameters_.ram_share * memory_speed, Cause::pcie),
                        .drives = add_part(PartKind::drives, number, first_gpu)};
    node_.sockets.push_back(socket);

    const auto add_shared = [&](WireKind kind, int part, BytesPerSecond nominal, int link) {
      node_.wires.push_back({kind, socket.part, part, nominal, {}, link, link});
    };
    add_shared(WireKind::memory, socket.memory, memory_speed, socket.memory_link);
    add_shared(WireKind::drives, socket.drives, *cluster_.nvme_speed, drives_link_);
    if (number > 0) {
      const BytesPerSecond speed = parameters_.socket_link_share * raw_speed(host_slot());
      add_wire({WireKind::sockets, 0, socket.part, speed}, 1, Cause::pcie);
    }
  }

  /// To the socket that was added last.
  void add_gpus(int first, int end) {
    const int socket = static_cast<int>(node_.sockets.size()) - 1;
    const int per_switch = std::min(cluster_.gpus_per_pcie_switch.value_or(1), end - first);
    for (int start = first; start < end; start += per_switch) {
      const int stop = std::min(start + per_switch, end);
      int parent = node_.sockets[socket].part;
      if (stop - start > 1) {
        const int pcie_switch = add_part(PartKind::pcie_switch, switches_++, start);
        add_pcie(parent, pcie_switch, host_slot());
        parent = pcie_switch;
      }
      for (int gpu = start; gpu < stop; ++gpu) add_gpu(gpu, socket, parent);
    }
  }

  void add_gpu(int gpu, int socket, int parent) {
    const int part = add_part(PartKind::gpu, gpu, gpu);
    node_.gpus.push_back({part, socket, parent});
    const BytesPerSecond coherent = cluster_.gpu_at(gpu).coherent_host_link;
    if (coherent.value() > 0) {
      add_wire({WireKind::coherent, parent, part, coherent}, parameters_.nvlink_share, Cause::pcie);
    } else {
      add_pcie(parent, part, slot_of(gpu));
    }
  }

  void add_nvlink(int upper, int lower, BytesPerSecond speed) {
    add_wire({WireKind::nvlink, upper, lower, speed}, parameters_.nvlink_share, Cause::nvlink);
  }

  void add_nvlinks() {
    for (const auto& [a, b] : bridges(*cluster_.nvlink, gpus_)) {
      add_nvlink(node_.gpus[a].part, node_.gpus[b].part, cluster_.gpu_at(a).nvlink_speed);
    }
    if (cluster_.nvlink->kind == NvlinkKind::mesh) add_mesh(cluster_.gpu_at(0));
    if (cluster_.nvlink->kind == NvlinkKind::nvswitch) {
      const int nvswitch = add_part(PartKind::nvswitch, 0, 0);
      for (const Seat& gpu : node_.gpus) {
        add_nvlink(nvswitch, gpu.part, cluster_.gpu_at(0).nvlink_speed);
      }
    }
  }

  /// The wiring is that of the whole board, so a job on part of it leaves links unused.
  void add_mesh(const Gpu& gpu) {
    if (gpu.architecture < Architecture::ampere && gpus_ > 2) {
      for (const auto& [a, b, links] : cube_mesh) {
        if (b >= gpus_) continue;
        add_nvlink(node_.gpus[a].part, node_.gpus[b].part,
                   gpu.nvlink_speed * links / cube_links_per_gpu);
      }
      return;
    }
    const int peers = std::max(gpus_, 4) - 1;
    for (int a = 0; a < gpus_; ++a) {
      for (int b = a + 1; b < gpus_; ++b) {
        add_nvlink(node_.gpus[a].part, node_.gpus[b].part, gpu.nvlink_speed / peers);
      }
    }
  }

  void add_nics() {
    const Network& network = cluster_.network;
    const int nics = std::min(*network.nics_per_node, gpus_);
    const BytesPerSecond speed = *network.speed * *network.nics_per_node / nics;
    const double share =
        network.kind == NetworkKind::ethernet ? parameters_.tcp_share : parameters_.rdma_share;
    for (int nic = 0; nic < nics; ++nic) {
      const int gpu = first_of(nic, nics, gpus_);
      Seat seat = node_.gpus[gpu];
      seat.part = add_part(PartKind::nic, nic, gpu);
      if (!*network.gpudirect) seat.parent = node_.sockets[seat.socket].part;
      node_.nics.push_back(seat);
      add_wire({WireKind::nic, seat.parent, seat.part, speed}, share, Cause::network);
    }
  }

  const Cluster& cluster_;
  const LinkParameters& parameters_;
  int gpus_;
  int switches_ = 0;
  int drives_link_ = 0;
  Node node_;
};

}  // namespace

Node lay_out(const Cluster& cluster, const LinkParameters& parameters) {
  return Builder(cluster, parameters).build();
}

BytesPerSecond raw_speed(PcieSlot slot) {
  // 8b/10b coding up to generation 2, 128b/130b up to 5, then 242 of a flit's 256 bytes.
  constexpr std::array lane_speeds{0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
  return lane_speeds.at(slot.generation - 1) * slot.lanes * gigabyte_per_second;
}

std::vector<std::pair<int, int>> bridges(const Nvlink& nvlink, int gpus) {
  if (nvlink.kind != NvlinkKind::pairs) return {};
  if (!nvlink.bridges.empty()) return nvlink.bridges;
  std::vector<std::pair<int, int>> adjacent;
  for (int gpu = 0; gpu + 1 < gpus; gpu += 2) adjacent.emplace_back(gpu, gpu + 1);
  return adjacent;
}

}  // namespace stepsim::topology
