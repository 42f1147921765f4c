#include "topology/resize.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/measured_rates.hpp"
#include "topology/machine.hpp"

namespace stepsim::topology {
namespace {

template <class T>
void repeat(Setting<std::vector<T>>& list, const Setting<std::vector<T>>& pattern, int gpus) {
  if (!list.stated() || !pattern.stated() || pattern->size() < 2) return;
  const auto first = [&](std::size_t count) {
    std::vector<T> items(count);
    for (std::size_t i = 0; i < count; ++i) items[i] = (*pattern)[i % pattern->size()];
    return items;
  };
  if (list->size() > 1 && *list == first(list->size())) list = first(gpus);
}

void follow(Cluster& cluster, const Cluster& machine) {
  const int gpus = *cluster.gpus_per_node;
  repeat(cluster.gpu, machine.gpu, gpus);
  repeat(cluster.pcie, machine.pcie, gpus);
  if (machine.nvlink.stated() && cluster.nvlink == *machine.nvlink &&
      !machine.nvlink->bridges.empty()) {
    Nvlink kept = *machine.nvlink;
    std::erase_if(kept.bridges,
                  [&](const auto& pair) { return std::max(pair.first, pair.second) >= gpus; });
    cluster.nvlink = kept.bridges.empty() ? Nvlink{} : kept;
  }
  const int present = machine.gpus_per_node.value_or(gpus);
  if (gpus >= 1 && gpus < present && machine.sockets.stated() &&
      cluster.sockets == *machine.sockets) {
    cluster.sockets = (gpus * *machine.sockets + present - 1) / present;
  }
}

}  // namespace

void follow_measured_machine(Cluster& cluster, std::vector<std::string>& notes) {
  const Cluster& machine = cluster.measured->setups.front().on;
  follow(cluster, machine);

  const std::optional<SlowGpu>& slow = cluster.measured->slow;
  if (!slow || !machine.slow_gpu.stated() || cluster.slow_gpu != *machine.slow_gpu) return;
  if (slow->gpu >= *cluster.gpus_per_node || slow->node >= *cluster.nodes) {
    cluster.slow_gpu = Setting<double>{};
    return;
  }
  std::string note = fmt::format(
      "{} was measured at {:.0f}% of the others' speed, and they wait for it (cluster.slow_gpu).",
      slow->name, 100 * *cluster.slow_gpu);
  if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
}

Cluster resized(const Cluster& machine, int gpus_per_node, int nodes) {
  Cluster cluster = machine;
  cluster.gpus_per_node = gpus_per_node;
  cluster.nodes = nodes;
  follow(cluster, machine);
  std::vector<std::string> notes;
  complete(cluster, notes);
  return cluster;
}

}  // namespace stepsim::topology
