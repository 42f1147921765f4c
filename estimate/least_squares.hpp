#pragma once

#include <functional>
#include <span>
#include <vector>

namespace stepsim::estimate {

/// What is believed of one unknown before the data, all as distances from its present value.
struct Unknown {
  double prior = 0;
  double doubt = 1;  ///< Standard deviation around `prior`.
  double low = 0;
  double high = 0;
};

/// One equation: `value` + slopes . step should be zero.
struct Residual {
  double value = 0;
  double weight = 0;
};

/// Where a search begins.
enum class Start {
  priors,  ///< With a wide scale that it narrows, so the answer owes nothing to the present values.
  here     ///< For the nearest minimum.
};

/// The step, within bounds, that minimises
///
///     sum of weight x loss(value + slopes . step)  +  sum of ((step - prior) / doubt)^2 / 2
///
/// by reweighted least squares. The loss is Cauchy's, ln(1 + (r / scale)^2) / 2, so that a machine
/// that was not as described pulls ever less. `slopes` holds one column for each unknown.
/// That loss has local minima, so the answer depends on `start`.
[[nodiscard]] std::vector<double> robust_step(std::span<const Residual> residuals,
                                              std::span<const double> slopes,
                                              std::span<const Unknown> unknowns, double scale,
                                              Start start = Start::priors);

struct CurveFit {
  std::vector<double> unknowns;
  std::vector<double> leverage;  ///< Of each unknown: the steepest slope of a residual along it.
};

/// The same loss for a model that is not linear, with unknowns whose priors are zero: Gauss-Newton
/// steps while the scale narrows to `scale`. So a lone reading is believed however far off it is,
/// and one that contradicts its fellows is not. `noise` is each residual's standard deviation.
using ResidualsAt = std::function<std::vector<double>(std::span<const double> unknowns)>;
[[nodiscard]] CurveFit robust_fit(const ResidualsAt& residuals_at, std::span<const double> noise,
                                  std::span<const double> doubts, double scale);

}  // namespace stepsim::estimate
