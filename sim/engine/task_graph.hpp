#pragma once

#include <cstdint>
#include <span>

#include "core/units.hpp"

namespace stepsim::sim {

using TaskId = std::int32_t;
using LaneId = std::int32_t;
using ResourceId = std::int32_t;
using RouteId = std::int32_t;
using PoolId = std::int32_t;
inline constexpr std::int32_t no_id = -1;

/// A flow at rate r takes `weight` x r of the resource's capacity.
struct Use {
  ResourceId resource = no_id;
  double weight = 1;
};

/// Starts when its dependencies and the task before it on its lane are done. It then lasts
/// `delay`, and after that moves `amount` along its route at a max-min fair rate.
struct Task {
  LaneId lane = no_id;
  RouteId route = no_id;
  Seconds delay;
  double amount = 0;

  PoolId pool = no_id;
  std::uint32_t label = 0;  ///< The caller's own.
  Bytes takes;              ///< From `pool`, as it starts.
  Bytes returns;            ///< To `pool`, as it ends.
};

class TaskGraph {
 public:
  /// Empties the graph, keeping its storage for the next one.
  void clear();

  /// Runs its tasks one at a time, in the order in which they were added.
  LaneId add_lane();
  ResourceId add_resource(double capacity);
  /// No flow on the route is faster than `rate_limit`, which may be infinite.
  RouteId add_route(std::span<const Use> uses, double rate_limit);
  PoolId add_pool();

  TaskId add(const Task& task);
  /// Either may have been added first.
  void add_dependency(TaskId before, TaskId after);

  [[nodiscard]] std::span<const Task> tasks() const;
};

}  // namespace stepsim::sim
