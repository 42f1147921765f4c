#pragma once

#include <optional>

#include "core/units.hpp"

namespace stepsim {

/// What some amount of training takes.
struct Expense {
  Seconds time;
  double kilowatt_hours = 0;
  std::optional<double> money;  ///< Where the user gave a running price.
};

struct RunningCost {
  Watts power;
  Expense hour;
  Expense sample;
  std::optional<Expense> run;  ///< Where the job's length is known.
};

/// When a purchase has saved its price. Hours are of training on the new hardware, and absent where
/// nothing is saved.
struct Payback {
  double purchase = 0;
  std::optional<double> saving_per_hour;  ///< Absent where no price says what is saved.
  std::optional<double> hours;
  Range<std::optional<double>> hours_range;  ///< Over the speed-up's range.
  bool only_electricity = false;
};

}  // namespace stepsim
