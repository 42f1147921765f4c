#include "topology/drawing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "topology/node.hpp"

namespace stepsim::topology {
namespace {

constexpr std::size_t label_columns = 52;
constexpr std::size_t longest_gpu_name = 24;

std::string speed(BytesPerSecond rate) {
  const double gigabytes = rate / gigabyte_per_second;
  return fmt::format("{:.{}g} GB/s", gigabytes, gigabytes < 999 ? 3 : 6);
}

std::string port(const Network& network) {
  constexpr std::array kinds{"Ethernet (TCP)", "RoCE", "InfiniBand", "EFA"};
  return fmt::format("{:g} Gbit/s {}", 8 * (*network.speed / gigabyte_per_second),
                     kinds.at(static_cast<std::size_t>(*network.kind)));
}

std::string label(const Part& part, const Cluster& cluster) {
  if (part.kind == PartKind::memory) return "memory";
  if (part.kind == PartKind::drives) return "NVMe drives";
  if (part.kind != PartKind::gpu) return name(part);
  const Gpu& gpu = cluster.gpu_at(part.gpu);
  return fmt::format("{}: {:.{}}, {:.0f} GiB", name(part), gpu.name, longest_gpu_name,
                     cluster.gpu_memory.value_or(gpu.memory) / gib);
}

std::string describe(const Wire& wire, const Cluster& cluster) {
  std::string kind;
  if (wire.kind == WireKind::pcie) {
    kind = fmt::format("PCIe {}.0x{}", wire.slot.generation, wire.slot.lanes);
  } else if (wire.kind == WireKind::coherent) {
    kind = "NVLink-C2C";
  } else if (wire.kind == WireKind::sockets) {
    kind = "to " + name(Part{});
  } else if (wire.kind == WireKind::nic) {
    const double ports = wire.nominal / *cluster.network.speed;
    kind = (ports > 1.001 ? fmt::format("{:.3g} x ", ports) : "") + port(cluster.network);
  }
  return fmt::format("{:>10}{}{}", speed(wire.nominal), kind.empty() ? "" : "  ", kind);
}

std::string row(const std::string& left, const Wire& wire, const Cluster& cluster) {
  return fmt::format("{:<{}}{}\n", left, label_columns, describe(wire, cluster));
}

/// Whether `wire` is drawn below `part`. The drives of all sockets are drawn once.
bool hangs_from(const Wire& wire, int part) {
  return wire.upper == part && wire.kind != WireKind::nvlink && wire.kind != WireKind::sockets &&
         (wire.kind != WireKind::drives || part == 0);
}

std::string branches(const Machine& machine, int part, const std::string& indent) {
  const Node& node = machine.node();
  std::string text;
  auto left = std::ranges::count_if(node.wires, [&](auto& wire) { return hangs_from(wire, part); });
  for (const Wire& wire : node.wires) {
    if (!hangs_from(wire, part)) continue;
    const bool last = --left == 0;
    text += row(indent + (last ? "`- " : "|- ") + label(node.parts[wire.lower], machine.cluster()),
                wire, machine.cluster());
    text += branches(machine, wire.lower, indent + (last ? "   " : "|  "));
  }
  return text;
}

std::string nvlinks(const Machine& machine) {
  const Node& node = machine.node();
  const NvlinkKind kind = machine.cluster().nvlink->kind;
  if (kind == NvlinkKind::none) return "NVLink: none\n";
  if (kind == NvlinkKind::nvswitch) {
    return fmt::format("NVLink: every GPU to an NVSwitch, {}\n",
                       speed(machine.nvlink_between(0, 1)));
  }
  std::string text = kind == NvlinkKind::pairs ? "NVLink bridges\n" : "NVLink mesh\n";
  for (const Wire& wire : node.wires) {
    if (wire.kind != WireKind::nvlink) continue;
    text +=
        row(fmt::format("   {} <=> {}", name(node.parts[wire.upper]), name(node.parts[wire.lower])),
            wire, machine.cluster());
  }
  return text;
}

}  // namespace

std::string draw(const Machine& machine) {
  const Cluster& cluster = machine.cluster();
  const Node& node = machine.node();
  std::string text = name(node.parts[0]) + "\n" + branches(machine, 0, "");
  for (const Wire& wire : node.wires) {
    if (wire.kind != WireKind::sockets) continue;
    text += row(name(node.parts[wire.lower]), wire, cluster) + branches(machine, wire.lower, "");
  }
  text += "\n";
  if (node.gpus.size() > 1) {
    text += nvlinks(machine);
    text += *cluster.p2p ? "P2P over PCIe: on\n"
                         : "P2P over PCIe: off, so what NVLink doesn't carry goes through host "
                           "memory\n";
  }
  if (*cluster.nodes > 1) {
    text += fmt::format("Network: {} such nodes, {:g} us apart, {}\n", *cluster.nodes,
                        *cluster.network.latency / microsecond,
                        *cluster.network.gpudirect ? "with GPUDirect" : "through host memory");
  }
  return text + "Links are given at their nominal speed, each way.\n";
}

}  // namespace stepsim::topology
