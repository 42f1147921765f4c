#include "sim/step/wiring.hpp"

#include <algorithm>

namespace stepsim::sim {

Wiring::Wiring(TaskGraph& graph, const topology::Machine& machine, int nodes)
    : interpreter_(graph.add_resource(1)) {
  for (int node = 0; node < nodes; ++node) {
    first_resource_.push_back(graph.add_resource(*machine.cluster().cpu_cores));
    for (const topology::Link& link : machine.links()) graph.add_resource(link.capacity.value());
  }
}

std::vector<Use> Wiring::uses_on(Range<int> nodes, std::span<const topology::Load> loads) const {
  std::vector<Use> uses;
  for (int node = nodes.low; node <= nodes.high; ++node) {
    const ResourceId first = first_resource_[node];
    for (const topology::Load& load : loads) uses.push_back({first + 1 + load.link, load.weight});
  }
  return uses;
}

void Wiring::add(std::vector<Use>& uses, int node, std::span<const topology::Load> loads) const {
  for (const topology::Load& load : loads) {
    const ResourceId resource = first_resource_[node] + 1 + load.link;
    const auto known = std::ranges::find(uses, resource, &Use::resource);
    if (known == uses.end()) {
      uses.push_back({resource, load.weight});
    } else {
      known->weight += load.weight;
    }
  }
}

}  // namespace stepsim::sim
