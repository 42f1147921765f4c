#include <fmt/format.h>

#include <array>
#include <span>

#include "core/quantity_text.hpp"
#include "sim/picture/readings.hpp"
#include "topology/node.hpp"

namespace stepsim::sim {
namespace {

using topology::PartKind;
using topology::WireKind;

/// By link of the first node, in a whole step.
std::vector<Bytes> bytes_by_link(const Step& step) {
  std::vector<Bytes> carried(step.machine().links().size());
  const TaskGraph& graph = step.schedule().graph();
  for (TaskId id = 0; id < std::ssize(graph.tasks()); ++id) {
    const Task& task = graph.tasks()[id];
    if (task.route == no_id) continue;
    const Route& route = graph.routes()[task.route];
    for (const Use& use : graph.uses().subspan(route.first_use, route.end_use - route.first_use)) {
      const int link = use.resource - step.wiring().first_link(0);
      if (link >= 0 && link < std::ssize(carried))
        carried[link] += Bytes{task.amount * use.weight * step.schedule().meaning(id).repeats};
    }
  }

  const auto add = [&](std::span<const topology::Load> loads, Bytes amount) {
    for (const topology::Load& load : loads) carried[load.link] += load.weight * amount;
  };
  const Job& job = step.job();
  const int stages = job.layout.stages;
  const auto is_on_first_node = [&](int stage) {
    return step.ranks()[step.first_rank(stage)].members().node == 0;
  };
  for (const TraceLog::Message& message : step.log()->messages()) {
    if (is_on_first_node(message.stage) || is_on_first_node((message.stage + 1) % stages))
      add(message.loads, message.amount);
  }
  add(step.exchanges().loads_of(step.ranks().front().model().exchanged()),
      Bytes{static_cast<double>(*job.training().grad_accum) / stages});
  return carried;
}

LoadedNode::Part drawn_part(const topology::Part& part, const Cluster& cluster) {
  switch (part.kind) {
    case PartKind::socket:
      return {"socket", fmt::format("CPU {}", part.number), name(part)};
    case PartKind::memory:
      return {"memory", "RAM", name(part)};
    case PartKind::drives:
      return {"drives", "NVMe", name(part)};
    case PartKind::pcie_switch:
      return {"switch", "switch", name(part)};
    case PartKind::gpu: {
      const Gpu& gpu = cluster.gpu_at(part.gpu);
      return {"gpu", name(part),
              fmt::format("{}, {}", gpu.name, text_of(cluster.gpu_memory.value_or(gpu.memory)))};
    }
    case PartKind::nic:
      return {"nic", name(part), "a network card"};
    case PartKind::nvswitch:
      break;
  }
  return {"nvswitch", "NVSwitch", name(part)};
}

}  // namespace

LoadedNode loaded_node(const Step& step, Seconds step_time) {
  constexpr std::array kinds{"sockets", "memory", "drives", "pcie", "coherent", "nic", "nvlink"};
  const topology::Machine& machine = step.machine();
  const topology::Node& node = machine.node();
  const std::vector<Bytes> carried = bytes_by_link(step);
  const auto load_of = [&](int link) {
    return LoadedNode::Load{machine.link_name(link),
                            carried[link] / node.links[link].capacity / step_time};
  };

  LoadedNode loaded;
  for (const topology::Part& part : node.parts)
    loaded.parts.push_back(drawn_part(part, machine.cluster()));
  for (const topology::Wire& wire : node.wires) {
    std::vector<LoadedNode::Load> loads{load_of(wire.down)};
    if (wire.up != wire.down) loads.push_back(load_of(wire.up));
    if (wire.kind == WireKind::memory) loads.push_back(load_of(node.relay_link));
    loaded.wires.push_back({kinds.at(static_cast<std::size_t>(wire.kind)), wire.upper, wire.lower,
                            wire.nominal, std::move(loads)});
  }
  return loaded;
}

}  // namespace stepsim::sim
