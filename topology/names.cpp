#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "topology/node.hpp"

namespace stepsim::topology {

std::string name(const Part& part) {
  switch (part.kind) {
    case PartKind::socket:
      return fmt::format("socket {}", part.number);
    case PartKind::memory:
      return fmt::format("the memory of socket {}", part.number);
    case PartKind::drives:
      return "the NVMe drives";
    case PartKind::pcie_switch:
      return fmt::format("PCIe switch {}", part.number);
    case PartKind::gpu:
      return fmt::format("GPU {}", part.number);
    case PartKind::nic:
      return fmt::format("NIC {}", part.number);
    case PartKind::nvswitch:
      return "the NVSwitch";
  }
  throw std::logic_error("unknown kind of part");
}

std::string link_name(const Node& node, int link) {
  if (link == node.relay_link) return "the way through host memory";
  const Wire& wire = *std::ranges::find_if(
      node.wires, [&](const Wire& each) { return each.down == link || each.up == link; });
  const bool down = wire.down == link;
  const std::string upper = name(node.parts[wire.upper]);
  std::string lower = name(node.parts[wire.lower]);
  const auto directed = [&](const std::string& what) {
    return fmt::format("{} from {} to {}", what, down ? upper : lower, down ? lower : upper);
  };
  switch (wire.kind) {
    case WireKind::memory:
    case WireKind::drives:
      return lower;
    case WireKind::sockets:
      return directed("the link");
    case WireKind::pcie:
      return directed(fmt::format("PCIe {}.0x{}", wire.slot.generation, wire.slot.lanes));
    case WireKind::coherent:
      return directed("NVLink-C2C");
    case WireKind::nvlink:
      return directed("NVLink");
    case WireKind::nic:
      return fmt::format("{}, {}", lower, down ? "sending" : "receiving");
  }
  throw std::logic_error("unknown kind of wire");
}

}  // namespace stepsim::topology
