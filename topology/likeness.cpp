#include "topology/likeness.hpp"

#include <algorithm>
#include <cstddef>

namespace stepsim::topology {
namespace {

struct GpuTraits {
  std::ptrdiff_t model = 0;
  std::ptrdiff_t on_parent = 0;
  std::ptrdiff_t on_socket = 0;
  BytesPerSecond host_link;
  PcieSlot slot;
  bool has_nvlink = false;
  bool operator==(const GpuTraits&) const = default;
};

struct LinkTraits {
  enum class Role : char { up, down, relay };
  Role role = Role::up;
  WireKind wire = WireKind::pcie;
  PartKind lower = PartKind::socket;
  int like_gpu = 0;
  BytesPerSecond capacity;
  bool operator==(const LinkTraits&) const = default;
};

template <class Traits>
std::vector<int> first_equals(const std::vector<Traits>& all) {
  std::vector<int> firsts;
  firsts.reserve(all.size());
  for (const Traits& each : all) firsts.push_back(std::ranges::find(all, each) - all.begin());
  return firsts;
}

}  // namespace

std::vector<int> like_gpus(const Node& node, const Cluster& cluster) {
  const std::vector<Gpu>& models = *cluster.gpu;
  std::vector<GpuTraits> traits(node.gpus.size());
  for (int gpu = 0; gpu < std::ssize(traits); ++gpu) {
    if (models.size() > 1)
      traits[gpu].model = std::ranges::find(models, models[gpu]) - models.begin();
    traits[gpu].on_parent = std::ranges::count(node.gpus, node.gpus[gpu].parent, &Seat::parent);
    traits[gpu].on_socket = std::ranges::count(node.gpus, node.gpus[gpu].socket, &Seat::socket);
  }
  for (const Wire& wire : node.wires) {
    for (const Part& end : {node.parts[wire.upper], node.parts[wire.lower]}) {
      if (end.kind != PartKind::gpu) continue;
      if (wire.kind == WireKind::nvlink) {
        traits[end.gpu].has_nvlink = true;
      } else {
        traits[end.gpu].host_link = wire.nominal;
        traits[end.gpu].slot = wire.slot;
      }
    }
  }
  return first_equals(traits);
}

std::vector<int> like_links(const Node& node, const Cluster& cluster) {
  using enum LinkTraits::Role;
  const std::vector<int> gpus = like_gpus(node, cluster);
  std::vector<LinkTraits> traits(node.links.size());
  const auto describe = [&](int link, LinkTraits::Role role, WireKind wire, const Part& lower) {
    traits[link] = {role, wire, lower.kind, gpus[lower.gpu], node.links[link].capacity};
  };
  for (const Wire& wire : node.wires) {
    describe(wire.up, up, wire.kind, node.parts[wire.lower]);
    describe(wire.down, down, wire.kind, node.parts[wire.lower]);
  }
  describe(node.relay_link, relay, WireKind::memory, node.parts.front());
  return first_equals(traits);
}

}  // namespace stepsim::topology
