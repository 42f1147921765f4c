#include "sim/engine/fair_shares.hpp"

#include <algorithm>
#include <limits>

namespace stepsim::sim {

void FairShares::reset(const TaskGraph& graph) {
  graph_ = &graph;
  routes_.assign(graph.routes().size(), {});
  resources_.assign(graph.capacities().size(), {});
  users_.resize(graph.uses().size());
  changed_.clear();
}

std::span<const RouteId> FairShares::solve() {
  solved_.clear();
  for (const RouteId route : changed_) update_users(route);
  for (const RouteId route : changed_) {
    routes_[route].changed = false;
    if (routes_[route].reached) continue;
    gather_connected(route);
    fill();
  }
  changed_.clear();
  for (const RouteId route : solved_) routes_[route].reached = false;
  return solved_;
}

std::span<const Use> FairShares::uses_of(RouteId route) const {
  const Route& found = graph_->routes()[route];
  return graph_->uses().subspan(found.first_use, found.end_use - found.first_use);
}

void FairShares::update_users(RouteId route) {
  const bool busy = routes_[route].flows > 0;
  if (routes_[route].listed == busy) return;
  routes_[route].listed = busy;

  auto index = graph_->routes()[route].first_use;
  for (const Use& use : uses_of(route)) {
    auto& first = resources_[use.resource].first_user;
    User& user = users_[index];
    if (busy) {
      user = {.route = route, .previous = no_id, .next = first};
      if (first != no_id) users_[first].previous = index;
      first = index;
    } else {
      (user.previous == no_id ? first : users_[user.previous].next) = user.next;
      if (user.next != no_id) users_[user.next].previous = user.previous;
    }
    ++index;
  }
}

// A breadth-first search, with the tail of `solved_` as its queue.
void FairShares::gather_connected(RouteId seed) {
  const auto reach = [this](RouteId route) {
    if (routes_[route].reached) return;
    routes_[route].reached = true;
    solved_.push_back(route);
    if (routes_[route].flows > 0) rising_.push_back(route);
  };
  connected_.clear();
  std::size_t next = solved_.size();
  for (reach(seed); next < solved_.size(); ++next) {
    for (const Use& use : uses_of(solved_[next])) {
      ResourceState& resource = resources_[use.resource];
      if (resource.reached || resource.first_user == no_id) continue;
      resource.reached = true;
      resource.left = graph_->capacities()[use.resource];
      connected_.push_back(use.resource);
      for (auto user = resource.first_user; user != no_id; user = users_[user].next) {
        reach(users_[user].route);
      }
    }
  }
  for (const ResourceId resource : connected_) resources_[resource].reached = false;
}

void FairShares::fill() {
  double level = 0;
  while (!rising_.empty()) {
    // Loads are summed afresh: weights differ by many orders, so subtracting would leave noise.
    double next_stop = std::numeric_limits<double>::infinity();
    for (const RouteId route : rising_) {
      next_stop = std::min(next_stop, graph_->routes()[route].rate_limit);
      const double flows = routes_[route].flows;
      for (const Use& use : uses_of(route)) resources_[use.resource].load += flows * use.weight;
    }
    for (const ResourceId id : connected_) {
      ResourceState& resource = resources_[id];
      if (resource.load == 0) continue;
      resource.full_at = resource.left / resource.load;
      resource.load = 0;
      next_stop = std::min(next_stop, resource.full_at);
    }
    level = std::max(level, next_stop);  // Rounding may leave a resource a little overfull.

    std::erase_if(rising_, [this, level](RouteId route) {
      const auto uses = uses_of(route);
      const auto has_room = [&](const Use& use) {
        return resources_[use.resource].full_at > level;
      };
      if (graph_->routes()[route].rate_limit > level && std::ranges::all_of(uses, has_room)) {
        return false;
      }
      routes_[route].rate = level;
      const double total = routes_[route].flows * level;
      for (const Use& use : uses) resources_[use.resource].left -= total * use.weight;
      return true;
    });
  }
}

}  // namespace stepsim::sim
