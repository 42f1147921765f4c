#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/sweep/bench.hpp"

namespace stepsim::calibrate {

enum class Depth { quick, full };

/// One thing to time.
struct Piece {
  Reading work;                   ///< Without its time.
  std::vector<int> together;      ///< The nodes that do it as one. Empty: each does it by itself.
  std::optional<Reading> beside;  ///< A matrix product that runs meanwhile.
  Seconds heating;                ///< It runs for so long before it is timed.
  bool essential = false;         ///< It is timed even when time has run out.
};

/// Pieces that share a part of the time, those that matter most first.
struct Stage {
  std::string name;
  double weight = 0;
  std::vector<Piece> pieces;
};

struct Plan {
  std::vector<Stage> stages;  ///< Those that can hang come last.
  std::vector<LeftOut> left_out;
};

/// What to time on `nodes` nodes that each have `inventory`.
[[nodiscard]] Plan plan_for(const Inventory& inventory, int nodes, Depth depth);

}  // namespace stepsim::calibrate
