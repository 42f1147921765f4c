#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/cluster.hpp"
#include "core/link_parameters.hpp"
#include "core/result.hpp"
#include "core/units.hpp"

namespace stepsim::topology {

/// Fills in the defaults of a cluster: a usual host for that GPU and count. Throws InputError for
/// hardware that cannot exist, and appends to `notes` what it accepts with a remark.
void complete(Cluster& cluster, std::vector<std::string>& notes);

/// Something of one node that flows share: one direction of a link, a root complex, a socket's
/// memory, a NIC, the disks.
struct Link {
  BytesPerSecond capacity;
  Cause cause = Cause::pcie;  ///< What a wait for it is reported as.
};

/// A flow puts `weight` bytes on `link` for each byte of its payload.
struct Load {
  int link = 0;
  double weight = 1;
};

struct Path {
  std::vector<Load> loads;  ///< Each link at most once.
  Seconds latency;
};

/// One node as a graph. All nodes are alike, and the fabric between them is arithmetic.
class Machine {
 public:
  /// `cluster` is complete, and outlives the machine.
  Machine(const Cluster& cluster, const LinkParameters& parameters);
  ~Machine();

  [[nodiscard]] const Cluster& cluster() const;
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

 private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
};

}  // namespace stepsim::topology
