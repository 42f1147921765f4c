#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/names.hpp"
#include "core/units.hpp"

namespace stepsim {

/// What a swept key holds. A `choice` has no values in between.
enum class Scale { choice, count, number, time, size, byte_rate, bit_rate, power };

/// The values that one key is taken through.
struct Sweep {
  std::string key;
  Scale scale = Scale::choice;
  std::vector<std::string> points;  ///< As they are typed after `KEY=`.
  std::vector<double> values;       ///< The same in base units. Empty for a choice.
};

/// A value in base units, as it is typed: "12.5Gbit/s".
[[nodiscard]] std::string typed_text(Scale scale, double value);

/// The same to three digits, for people: "12.5 Gbit/s".
[[nodiscard]] std::string rounded_text(Scale scale, double value);

enum class Turn {
  break_even,      ///< The option is as fast as the baseline.
  beats_one_node,  ///< Several nodes are as fast as one of them.
  levels_off,      ///< The speed is within 3% of the curve's best.
  fits
};
template <>
inline constexpr auto names<Turn> = spell("break-even", "beats-one-node", "levels-off", "fits");

struct TurningPoint {
  Turn turn = Turn::break_even;
  double value = 0;         ///< The nearest to the turn on its good side.
  bool holds_above = true;  ///< Whether the good side is that of higher values.

  /// Where the ends of the speed-up's range break even, if within the sweep.
  Range<std::optional<double>> range;
};

/// One option, taken through a sweep.
struct Curve {
  std::string changes;  ///< Those beside the swept key.
  std::size_t first_option = 0;
  std::vector<TurningPoint> turning_points;
  std::optional<double> one_node_speedup;  ///< Over the baseline, where that is the real rival.
};

}  // namespace stepsim
