#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/cluster.hpp"
#include "core/link_parameters.hpp"
#include "core/units.hpp"
#include "topology/link.hpp"

namespace stepsim::topology {

struct Node;

/// Fills in the defaults of a cluster: a usual host for that GPU and count. Throws InputError for
/// hardware that cannot exist, and appends to `notes` what it accepts with a remark.
///
/// What does not apply stays absent: `nvlink`, `p2p` and `gpus_per_pcie_switch` with one GPU a
/// node, the network with one node, `power_limit` and `gpu_memory` with unlike GPUs, and `ram`.
void complete(Cluster& cluster, std::vector<std::string>& notes);

/// One node as a graph. All nodes are alike, and the fabric between them is arithmetic.
///
/// A transfer over PCIe also loads the opposite direction, with its requests and acknowledgements,
/// so that a link that is busy both ways delivers less each way.
class Machine {
 public:
  /// `cluster` is complete, and outlives the machine.
  Machine(const Cluster& cluster, const LinkParameters& parameters);
  ~Machine();

  [[nodiscard]] const Cluster& cluster() const;
  [[nodiscard]] const Node& node() const;
  [[nodiscard]] std::span<const Link> links() const;
  [[nodiscard]] std::string link_name(int link) const;

  /// Copies between a GPU and pinned memory on its socket.
  [[nodiscard]] Path to_host(int gpu) const;
  [[nodiscard]] Path from_host(int gpu) const;

  /// cudaMemcpyPeer: over NVLink, over PCIe with P2P, or else through host memory.
  [[nodiscard]] Path peer_copy(int from, int to) const;

  /// Reads and writes by the CPU cores of the GPU's socket.
  [[nodiscard]] Path host_memory(int gpu) const;

  /// Between the NVMe drives and the memory of the GPU's socket.
  [[nodiscard]] Path disk(int gpu) const;

  /// For each GPU, the first one that is of the same kind and has the same kind of links, shared
  /// with as many others. Such GPUs are simulated once.
  [[nodiscard]] std::vector<int> representatives() const;

  /// For each link, the first one that does the same job for a like GPU. See `fold`.
  [[nodiscard]] std::vector<int> link_representatives() const;

  /// The nominal speed of a bridge, of direct links or of the ports to an NVSwitch, or else zero.
  [[nodiscard]] BytesPerSecond nvlink_between(int a, int b) const;
  [[nodiscard]] bool share_pcie_switch(int a, int b) const;
  [[nodiscard]] int nearest_nic(int gpu) const;

  // The transports of a collective's kernels. Each adds `weight` bytes to `traffic`.

  /// Directly, through the NVSwitch, or through one other GPU. False where there is no such way.
  bool add_nvlink(Traffic& traffic, int from, int to, double weight) const;
  /// Peer to peer over PCIe.
  void add_peer(Traffic& traffic, int from, int to, double weight) const;
  /// Written to a buffer in the memory of the receiver's socket, and read from there.
  void add_staged(Traffic& traffic, int from, int to, double weight) const;
  /// To and from other nodes: directly with GPUDirect, or else through the memory by the NIC.
  void add_send(Traffic& traffic, int gpu, int nic, double weight) const;
  void add_receive(Traffic& traffic, int gpu, int nic, double weight) const;

 private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
};

}  // namespace stepsim::topology
