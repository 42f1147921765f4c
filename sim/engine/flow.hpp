#pragma once

#include <algorithm>
#include <limits>

#include "sim/engine/task_graph.hpp"

namespace stepsim::sim {

inline constexpr Seconds never{std::numeric_limits<double>::infinity()};

/// A task that is moving its amount. It is brought up to date only when its rate changes.
struct Flow {
  TaskId task = no_id;
  RouteId route = no_id;
  double left = 0;  ///< As of `since`.
  Seconds since;
  double rate = 0;
  Seconds end = never;

  void set_rate(double new_rate, Seconds now) {
    if (new_rate == rate) return;
    left = std::max(left - rate * (now - since).value(), 0.0);
    since = now;
    rate = new_rate;
    end = now + Seconds{left / rate};
  }
};

}  // namespace stepsim::sim
