#pragma once

#include <cassert>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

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

struct Route {
  std::int32_t first_use = 0;  ///< Its part of `TaskGraph::uses`.
  std::int32_t end_use = 0;
  double rate_limit = 0;
};

/// What is to be done, and in what order. Ids count from zero.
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

  [[gnu::always_inline]] TaskId add(const Task& task) {
    assert(task.lane < std::ssize(last_on_lane_) && task.route < std::ssize(routes_));
    assert(task.pool < pools_);
    if (task_count_ == successors_.size()) make_room_for_tasks();
    const auto id = static_cast<TaskId>(task_count_++);
    const TaskId previous =
        task.lane == no_id ? no_id : std::exchange(last_on_lane_[task.lane], id);
    if (previous != no_id) successors_[previous].on_lane = id;
    tasks_[id] = task;
    successors_[id] = {};
    predecessors_[id] = previous == no_id ? 0 : 1;
    return id;
  }

  /// Either may have been added first. A `before` of `no_id` is nothing to wait for.
  [[gnu::always_inline]] void add_dependency(TaskId before, TaskId after) {
    assert(before < std::ssize(tasks()) && after >= 0 && after < std::ssize(tasks()));
    if (before == no_id) return;
    if (dependency_count_ == dependencies_.size()) make_room_for_dependencies();
    const auto index = static_cast<std::int32_t>(dependency_count_++);
    dependencies_[index] = {after, std::exchange(successors_[before].first_dependency, index)};
    ++predecessors_[after];
  }

  [[nodiscard]] std::span<const Task> tasks() const { return {tasks_.data(), task_count_}; }
  [[nodiscard]] std::span<const double> capacities() const { return capacities_; }
  [[nodiscard]] std::span<const Route> routes() const { return routes_; }
  [[nodiscard]] std::span<const Use> uses() const { return uses_; }
  [[nodiscard]] int pools() const { return pools_; }

  /// For each task, how many it waits for: its dependencies, and the task before it on its lane.
  [[nodiscard]] std::span<const std::int32_t> predecessors() const {
    return {predecessors_.data(), task_count_};
  }

  template <class Visit>
  void for_each_successor(TaskId task, const Visit& visit) const {
    auto [on_lane, index] = successors_[task];
    if (on_lane != no_id) visit(on_lane);
    while (index != no_id) {
      const Dependency dependency = dependencies_[index];
      visit(dependency.after);
      index = dependency.next;
    }
  }

 private:
  struct Successors {
    TaskId on_lane = no_id;
    std::int32_t first_dependency = no_id;  ///< The head of a list in `dependencies_`.
  };
  struct Dependency {
    TaskId after = no_id;
    std::int32_t next = no_id;
  };

  void make_room_for_tasks();
  void make_room_for_dependencies();

  // These four are longer than their counts, so that adding is one test and a few stores.
  std::vector<Task> tasks_;
  std::vector<Successors> successors_;
  std::vector<std::int32_t> predecessors_;
  std::vector<Dependency> dependencies_;
  std::size_t task_count_ = 0;
  std::size_t dependency_count_ = 0;

  std::vector<TaskId> last_on_lane_;
  std::vector<double> capacities_;
  std::vector<Route> routes_;
  std::vector<Use> uses_;
  int pools_ = 0;
};

}  // namespace stepsim::sim
