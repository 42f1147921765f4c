#pragma once

#include <span>
#include <vector>

#include "sim/engine/task_graph.hpp"
#include "sim/step/rank_classes.hpp"
#include "topology/machine.hpp"

namespace stepsim::sim {

/// The links and CPU cores of the simulated nodes, as the engine's shared resources.
class Wiring {
 public:
  Wiring(TaskGraph& graph, const topology::Machine& machine, int nodes);

  /// The load of every GPU of a class taking its own path at once.
  template <class PathOf>
  [[nodiscard]] std::vector<Use> uses(const RankClass& members, PathOf path_of) const {
    std::vector<Use> uses;
    for (const int gpu : members.gpus) add(uses, members.node, path_of(gpu).loads);
    return uses;
  }

  /// The same loads on each of these nodes.
  [[nodiscard]] std::vector<Use> uses_on(Range<int> nodes,
                                         std::span<const topology::Load> loads) const;

  [[nodiscard]] ResourceId cores(int node) const { return first_resource_[node]; }
  /// The others follow it, in the order of Machine::links.
  [[nodiscard]] ResourceId first_link(int node) const { return first_resource_[node] + 1; }

  /// Python's global lock, which only the threads of nn.DataParallel share.
  [[nodiscard]] ResourceId interpreter() const { return interpreter_; }

 private:
  void add(std::vector<Use>& uses, int node, std::span<const topology::Load> loads) const;

  std::vector<ResourceId> first_resource_;  ///< Of each node: its cores, and then its links.
  ResourceId interpreter_;
};

}  // namespace stepsim::sim
