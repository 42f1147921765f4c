#include "sim/engine/many_flows.hpp"

#include <algorithm>
#include <bit>

namespace stepsim::sim {

void ManyFlows::reset(const TaskGraph& graph) {
  const std::size_t routes = graph.routes().size();
  shares_.reset(graph);
  if (on_route_.size() < routes) on_route_.resize(routes);
  for (auto& flows : on_route_) flows.clear();
  tournament_.assign(2 * std::bit_ceil(routes), {});
}

void ManyFlows::update_rates(Instant now) {
  for (const RouteId route : shares_.solve()) {
    for (Flow& flow : on_route_[route]) flow.set_rate(shares_.rate(route), now);
    enter(route);
  }
}

void ManyFlows::enter(RouteId route) {
  Instant end = never;
  for (const Flow& flow : on_route_[route]) end = std::min(end, flow.end);

  std::size_t index = tournament_.size() / 2 + route;
  if (tournament_[index].end == end) return;
  tournament_[index] = {.end = end, .route = route};
  for (index /= 2; index > 0; index /= 2) {
    const Entry* pair = &tournament_[2 * index];
    const Entry& winner = pair[pair[1].end < pair[0].end ? 1 : 0];
    if (winner.route != route && winner.route == tournament_[index].route) break;
    tournament_[index] = winner;
  }
}

}  // namespace stepsim::sim
