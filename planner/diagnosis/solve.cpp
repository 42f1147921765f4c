#include "planner/diagnosis/solve.hpp"

#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <cstdint>

namespace stepsim::planner::diagnosis {

std::optional<double> value_where_one(Range<double> bounds,
                                      const std::function<std::optional<double>(double)>& ratio) {
  bool failed = false;
  // In logarithms, most of these curves are two straight pieces.
  const auto miss = [&](double logarithm) {
    const std::optional<double> value = ratio(std::exp(logarithm));
    failed = failed || !value;
    return std::log(value.value_or(1));
  };
  if (!(bounds.low < bounds.high)) return std::nullopt;
  const double low = std::log(bounds.low);
  const double high = std::log(bounds.high);
  const double at_low = miss(low);
  const double at_high = miss(high);
  if (failed || at_low * at_high >= 0) return std::nullopt;

  std::uintmax_t most_tries = 20;
  const auto [from, to] = boost::math::tools::toms748_solve(
      miss, low, high, at_low, at_high, [](double a, double b) { return b - a < 0.005; },
      most_tries);
  if (failed) return std::nullopt;
  const double value = std::exp((from + to) / 2);
  const double digits = 2 - std::floor(std::log10(value));
  const double scale = std::pow(10, std::abs(digits));
  return digits > 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

}  // namespace stepsim::planner::diagnosis
