#include "sim/engine/task_graph.hpp"

namespace stepsim::sim {
namespace {

// A fixed step touches little more memory than is used. The vectors still double their storage.
constexpr std::size_t growth = 256;

}  // namespace

void TaskGraph::clear() {
  task_count_ = 0;
  dependency_count_ = 0;
  last_on_lane_.clear();
  capacities_.clear();
  routes_.clear();
  uses_.clear();
  pools_ = 0;
}

LaneId TaskGraph::add_lane() {
  last_on_lane_.push_back(no_id);
  return static_cast<LaneId>(last_on_lane_.size() - 1);
}

ResourceId TaskGraph::add_resource(double capacity) {
  assert(capacity >= 0);
  capacities_.push_back(capacity);
  return static_cast<ResourceId>(capacities_.size() - 1);
}

RouteId TaskGraph::add_route(std::span<const Use> uses, double rate_limit) {
  assert(rate_limit >= 0);
  const auto first_use = static_cast<std::int32_t>(uses_.size());
  for (const Use& use : uses) {
    assert(use.resource >= 0 && use.resource < std::ssize(capacities_) && use.weight >= 0);
    // A flow is not held back by a full resource of which it takes nothing.
    if (use.weight > 0) uses_.push_back(use);
  }
  routes_.push_back({.first_use = first_use,
                     .end_use = static_cast<std::int32_t>(uses_.size()),
                     .rate_limit = rate_limit});
  return static_cast<RouteId>(routes_.size() - 1);
}

PoolId TaskGraph::add_pool() { return pools_++; }

void TaskGraph::make_room_for_tasks() {
  const std::size_t room = task_count_ + growth;
  tasks_.resize(room);
  predecessors_.resize(room);
  successors_.resize(room);
}

void TaskGraph::make_room_for_dependencies() { dependencies_.resize(dependency_count_ + growth); }

}  // namespace stepsim::sim
