#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/comparison.hpp"

namespace stepsim::planner {

/// A curve's options, and what lies between them.
struct SweptOption {
  const Sweep& sweep;
  std::span<const Option> points;  ///< One for each of the sweep's values.

  /// The result at a value between those of two points. Nothing where no such job exists.
  std::function<std::optional<Result>(double value, const Option& below, const Option& above)> at;
};

/// What the curve is held against, in samples a second.
struct Rivals {
  std::optional<double> baseline;  ///< Absent where the baseline itself lies on the curve.
  std::optional<double> one_node;
};

/// Where the curve starts to fit, to win, and to gain no more. Each is bracketed by neighbouring
/// points and then bisected, to the whole number or to 0.5%. Two turns between the same neighbours
/// are missed.
[[nodiscard]] std::vector<TurningPoint> turning_points(const SweptOption& curve,
                                                       const Rivals& rivals);

}  // namespace stepsim::planner
