#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/cluster.hpp"
#include "core/link_parameters.hpp"
#include "topology/link.hpp"

namespace stepsim::topology {

enum class PartKind : std::uint8_t { socket, memory, drives, pcie_switch, gpu, nic, nvswitch };

/// A vertex of the node's graph.
struct Part {
  PartKind kind = PartKind::socket;
  int number = 0;  ///< Among its kind.
  int gpu = 0;     ///< The first GPU that it serves.
};

enum class WireKind : std::uint8_t { sockets, memory, drives, pcie, coherent, nic, nvlink };

/// An edge of the node's graph. Outside NVLink, `upper` is the end nearer to the first socket.
struct Wire {
  WireKind kind = WireKind::pcie;
  int upper = 0;
  int lower = 0;
  BytesPerSecond nominal;  ///< Each way.
  PcieSlot slot;           ///< With `pcie`.
  int down = 0;            ///< The link from `upper` to `lower`.
  int up = 0;              ///< The same link for memory and drives, whose directions share it.
};

struct Socket {
  int part = 0;
  int memory = 0;       ///< A part.
  int memory_link = 0;  ///< Reads and writes together.
  int drives = 0;       ///< A part. The drives of all sockets share one link.
};

/// Where a GPU or a NIC is plugged in.
struct Seat {
  int part = 0;
  int socket = 0;
  int parent = 0;  ///< A part: its PCIe switch, or else its socket.
};

/// The parts of one node and the wires between them. Part 0 is the first socket.
///
/// GPUs are dealt to the sockets in runs of equal length, and within a socket to its switches. NICs
/// are spread evenly among the GPUs; where they outnumber them, those of one GPU count as one.
/// Sockets that hold none of the job's GPUs are left out, with their share of the memory.
struct Node {
  std::vector<Part> parts;
  std::vector<Wire> wires;
  std::vector<Link> links;

  std::vector<Socket> sockets;
  std::vector<Seat> gpus;
  std::vector<Seat> nics;

  /// The CPUs, as they serve kernels that reach into host memory. Hosts with two sockets were
  /// measured no faster at this than those with one.
  int relay_link = 0;
};

/// `cluster` is complete.
[[nodiscard]] Node lay_out(const Cluster& cluster, const LinkParameters& parameters);

/// Each way, after line coding.
[[nodiscard]] BytesPerSecond raw_speed(PcieSlot slot);

/// The GPUs that bridges join, with `pairs` spelt out.
[[nodiscard]] std::vector<std::pair<int, int>> bridges(const Nvlink& nvlink, int gpus);

/// "GPU 3", "socket 0", ...
[[nodiscard]] std::string name(const Part& part);
[[nodiscard]] std::string link_name(const Node& node, int link);

}  // namespace stepsim::topology
