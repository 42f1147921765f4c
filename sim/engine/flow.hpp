#pragma once

#include <limits>

#include "sim/engine/task_graph.hpp"

namespace stepsim::sim {

/// In seconds. Inside the engine it is a bare number, which compares in one instruction.
using Instant = double;
inline constexpr Instant never = std::numeric_limits<double>::infinity();

/// A task that is moving its amount. It is brought up to date only when its rate changes.
struct Flow {
  TaskId task = no_id;
  double amount = 0;
  double rate = 0;  ///< Zero until it is first set. A flow that has moved never stops.
  Instant end = never;

  void set_rate(double new_rate, Instant now) {
    if (new_rate == rate) return;
    end = now + (rate == 0 ? amount / new_rate : (end - now) * (rate / new_rate));
    rate = new_rate;
  }
};

}  // namespace stepsim::sim
