#pragma once

#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "sim/engine/engine.hpp"

namespace stepsim::sim::testing {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}
  /// From 0 to `count` - 1.
  int below(int count) { return static_cast<int>(random_() % count); }
  double between(double low, double high) {
    return low + (high - low) * below(1 << 20) / (1 << 20);
  }

 private:
  std::mt19937 random_;
};

inline std::span<const Use> uses_of(const TaskGraph& graph, RouteId id) {
  const Route& route = graph.routes()[id];
  return graph.uses().subspan(route.first_use, route.end_use - route.first_use);
}

/// Adds up to 12 resources, and routes. Some routes have no use, and some use a resource twice.
inline void add_random_routes(TaskGraph& graph, Dice& dice, int most_routes = 16) {
  const int resources = 1 + dice.below(12);
  for (int i = 0; i < resources; ++i) graph.add_resource(dice.between(1, 10));
  for (int routes = 1 + dice.below(most_routes); routes > 0; --routes) {
    std::vector<Use> uses(dice.below(4));
    for (Use& use : uses) use = {dice.below(resources), dice.between(0.1, 3)};
    graph.add_route(uses, uses.empty() || dice.below(3) == 0 ? dice.between(0.2, 3) : unlimited);
  }
}

/// Makes the engine turn to ManyFlows, with flows that take nothing from the others.
inline void add_crowd(TaskGraph& graph) {
  const RouteId route = graph.add_route({}, 1);
  for (int i = 0; i <= FewFlows::seats; ++i) {
    graph.add({.route = route, .delay = Seconds{0.5}, .amount = 0.25});
  }
}

struct RandomGraph {
  TaskGraph graph;
  std::vector<std::vector<TaskId>> predecessors;  ///< Noted here, apart from the graph's own lists.

  RandomGraph(int seed, int tasks, int most_routes = 16) : predecessors(tasks) {
    Dice dice(seed);
    add_random_routes(graph, dice, most_routes);
    const int routes = static_cast<int>(graph.routes().size());
    const int lanes = 1 + dice.below(12);
    for (int i = 0; i < lanes; ++i) graph.add_lane();
    std::vector<TaskId> last_on_lane(lanes, no_id);
    const PoolId pool = graph.add_pool();

    for (TaskId id = 0; id < tasks; ++id) {
      const Bytes memory{1.0 * dice.below(100)};
      // Delays in whole quarters make ties.
      const Task task{.lane = dice.below(lanes + 1) - 1,
                      .route = dice.below(3) == 0 ? no_id : dice.below(routes),
                      .delay = Seconds{0.25 * dice.below(3)},
                      .amount = dice.below(10) == 0 ? 0 : dice.between(0.1, 2),
                      .pool = pool,
                      .takes = memory,
                      .returns = memory};
      graph.add(task);
      for (int count = id > 0 ? dice.below(3) : 0; count > 0; --count) {
        graph.add_dependency(predecessors[id].emplace_back(dice.below(id)), id);
      }
      if (task.lane == no_id) continue;
      const TaskId previous = std::exchange(last_on_lane[task.lane], id);
      if (previous != no_id) predecessors[id].push_back(previous);
    }
  }
};

}  // namespace stepsim::sim::testing
