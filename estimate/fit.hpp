#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/knowledge.hpp"
#include "core/measurement.hpp"
#include "estimate/misses.hpp"

namespace stepsim::estimate {

/// Fits the constants that have a `prior_doubt` to measurements: Gauss-Newton on their logarithms,
/// with a robust loss, their priors and their bounds. Slopes come from simulating again.
class Fit {
 public:
  /// Runs that the simulator refuses are dropped.
  Fit(std::vector<Measurement> runs, Knowledge start);
  Fit(const Fit&) = delete;
  Fit& operator=(const Fit&) = delete;

  /// Takes the slopes anew, and steps along them for as long as that lowers the cost.
  void improve();

  /// The fit without the runs of `team`, solved anew from the priors. Of the whole fit it keeps
  /// only the slopes, so `improve` has been called.
  [[nodiscard]] Parameters without(std::string_view team) const;

  [[nodiscard]] const Parameters& parameters() const { return knowledge_.parameters; }
  [[nodiscard]] std::span<const Measurement> runs() const { return runs_; }
  [[nodiscard]] double cost() const { return cost_of({parameters(), misses_}, {}); }

 private:
  struct Point {
    Parameters parameters;
    std::vector<Miss> misses;
  };

  [[nodiscard]] Point point_at(const Parameters& parameters) const;
  [[nodiscard]] double cost_of(const Point& point, std::string_view left_out) const;
  [[nodiscard]] Parameters stepped(const Point& from, std::string_view left_out, Start start) const;
  [[nodiscard]] Point descend(Point point, std::string_view left_out) const;
  void take_slopes();

  Knowledge knowledge_;
  std::vector<Measurement> runs_;
  std::vector<Miss> misses_;
  Equations equations_;
  std::vector<std::size_t> fitted_;
  std::vector<double> slopes_;
};

}  // namespace stepsim::estimate
