#pragma once

#include <cassert>
#include <cstdint>
#include <span>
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

  TaskId add(const Task& task) {
    assert(task.lane < std::ssize(last_on_lane_) && task.route < std::ssize(routes_));
    assert(task.pool < pools_);
    const auto id = static_cast<TaskId>(links_.size());
    Links links;
    if (task.lane != no_id) {
      TaskId& last = last_on_lane_[task.lane];
      if (last != no_id) {
        links_[last].next_on_lane = id;
        links.predecessors = 1;
      }
      last = id;
    }
    tasks_.push_back(task);
    links_.push_back(links);
    return id;
  }

  /// Either may have been added first. A `before` of `no_id` is nothing to wait for.
  void add_dependency(TaskId before, TaskId after) {
    assert(before < std::ssize(tasks_) && after >= 0 && after < std::ssize(tasks_));
    if (before == no_id) return;
    const Dependency dependency{.after = after, .next = links_[before].dependency};
    links_[before].dependency = static_cast<std::int32_t>(dependencies_.size());
    dependencies_.push_back(dependency);
    ++links_[after].predecessors;
  }

  [[nodiscard]] std::span<const Task> tasks() const { return tasks_; }
  [[nodiscard]] std::span<const double> capacities() const { return capacities_; }
  [[nodiscard]] std::span<const Route> routes() const { return routes_; }
  [[nodiscard]] std::span<const Use> uses() const { return uses_; }
  [[nodiscard]] int pools() const { return pools_; }

  /// Its dependencies, and the task before it on its lane.
  [[nodiscard]] int predecessors(TaskId task) const { return links_[task].predecessors; }

  template <class Visit>
  void for_each_successor(TaskId task, const Visit& visit) const {
    const Links& links = links_[task];
    if (links.next_on_lane != no_id) visit(links.next_on_lane);
    for (auto index = links.dependency; index != no_id; index = dependencies_[index].next) {
      visit(dependencies_[index].after);
    }
  }

 private:
  struct alignas(16) Links {
    std::int32_t predecessors = 0;
    TaskId next_on_lane = no_id;
    std::int32_t dependency = no_id;  ///< The head of the list of those that wait for this task.
  };
  struct Dependency {
    TaskId after = no_id;
    std::int32_t next = no_id;
  };

  std::vector<Task> tasks_;
  std::vector<Links> links_;
  std::vector<Dependency> dependencies_;
  std::vector<TaskId> last_on_lane_;
  std::vector<double> capacities_;
  std::vector<Route> routes_;
  std::vector<Use> uses_;
  int pools_ = 0;
};

}  // namespace stepsim::sim
