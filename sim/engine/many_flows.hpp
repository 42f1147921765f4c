#pragma once

#include <vector>

#include "sim/engine/fair_shares.hpp"
#include "sim/engine/flow.hpp"

namespace stepsim::sim {

/// The flows under way in any number, as in a cluster host by host. A start or an end
/// costs time only for the flows connected to it, and the logarithm of the number of routes.
class ManyFlows {
 public:
  void reset(const TaskGraph& graph);

  [[nodiscard]] Instant next_end() const { return tournament_[1].end; }

  /// There is always room.
  bool start(TaskId task, RouteId route, double amount) {
    on_route_[route].push_back({.task = task, .amount = amount});
    shares_.add_flows(route, 1);
    return true;
  }

  /// Calls `ended` with the task of each flow that is done by `now`.
  template <class Ended>
  void end_due(Instant now, const Ended& ended) {
    while (next_end() <= now) {
      const RouteId route = tournament_[1].route;
      std::erase_if(on_route_[route], [&](const Flow& flow) {
        if (flow.end > now) return false;
        shares_.add_flows(route, -1);
        ended(flow.task);
        return true;
      });
      enter(route);
    }
  }

  void update_rates(Instant now);

 private:
  struct Entry {
    Instant end = never;
    RouteId route = no_id;
  };

  /// Puts the first end among the route's flows into the tournament.
  void enter(RouteId route);

  FairShares shares_;
  std::vector<std::vector<Flow>> on_route_;
  /// A leaf for each route. Entry i is the earlier of entries 2i and 2i + 1.
  std::vector<Entry> tournament_;
};

}  // namespace stepsim::sim
