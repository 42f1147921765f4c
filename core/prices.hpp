#pragma once

#include <optional>

namespace stepsim {

/// What the user says that hardware costs, all in one currency. stepsim knows no prices.
struct Prices {
  std::optional<double> purchase;
  std::optional<double> hourly;  ///< For each node.
  std::optional<double> per_gpu_hour;
  std::optional<double> per_kwh;
  std::optional<double> per_hour_saved;  ///< What finishing an hour sooner is worth to the user.
};

}  // namespace stepsim
