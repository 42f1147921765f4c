#pragma once

#include <span>
#include <vector>

#include "sim/engine/task_graph.hpp"

namespace stepsim::sim {

/// The max-min fair rate of the flows on each route, under
///
///     sum over flows of weight x rate <= capacity     for each resource
///     rate <= rate_limit                              for each flow
///
/// By progressive filling: all rates rise together from zero, and each stops at its limit or when a
/// resource on its route is full. Flows that share a resource thus get equal rates, not equal parts
/// of it. Only the routes connected to a change are solved again.
class FairShares {
 public:
  /// No flows. `graph` must outlive the calls that follow.
  void reset(const TaskGraph& graph);

  /// A negative count takes flows away. Nothing else is done before `solve`.
  void add_flows(RouteId route, int count) {
    RouteState& state = routes_[route];
    state.flows += count;
    if (state.changed) return;
    state.changed = true;
    changed_.push_back(route);
  }

  /// Returns the routes whose number of flows changed, and those connected to them.
  std::span<const RouteId> solve();

  /// Of each flow on the route, as last solved.
  [[nodiscard]] double rate(RouteId route) const { return routes_[route].rate; }

 private:
  struct RouteState {
    double rate = 0;
    int flows = 0;
    bool changed = false;
    bool listed = false;  ///< Among the users of its resources.
    bool reached = false;
  };
  struct ResourceState {
    double left = 0;  ///< The capacity that the stopped routes leave.
    double load = 0;  ///< The weight of the flows still rising.
    double full_at = 0;
    std::int32_t first_user = no_id;
    bool reached = false;
  };
  /// One for each use in the graph: an entry in its resource's list of routes that have flows.
  struct User {
    RouteId route = no_id;
    std::int32_t previous = no_id;
    std::int32_t next = no_id;
  };

  [[nodiscard]] std::span<const Use> uses_of(RouteId route) const;
  void update_users(RouteId route);
  void gather_connected(RouteId seed);
  void fill();

  const TaskGraph* graph_ = nullptr;
  std::vector<RouteState> routes_;
  std::vector<ResourceState> resources_;
  std::vector<User> users_;
  std::vector<RouteId> changed_;
  std::vector<RouteId> solved_;
  std::vector<RouteId> rising_;
  std::vector<ResourceId> connected_;
};

}  // namespace stepsim::sim
