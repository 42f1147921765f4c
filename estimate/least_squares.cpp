#include "estimate/least_squares.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace stepsim::estimate {

std::vector<double> robust_step(std::span<const Residual> residuals, std::span<const double> slopes,
                                std::span<const Unknown> unknowns, double scale) {
  constexpr int reweightings = 20;
  constexpr double widest_scale = 0.3;
  constexpr double narrowing = 0.75;
  constexpr double stiff = 1e9;
  const Eigen::Index rows = std::ssize(residuals);
  const Eigen::Index columns = std::ssize(unknowns);
  const Eigen::Map<const Eigen::MatrixXd> jacobian(slopes.data(), rows, columns);

  Eigen::VectorXd step(columns);
  for (Eigen::Index column = 0; column < columns; ++column) step[column] = unknowns[column].prior;
  std::vector<bool> pinned(columns);
  for (int round = 0; round < reweightings; ++round) {
    const double width = std::max(scale, widest_scale * std::pow(narrowing, round));
    const Eigen::VectorXd change = jacobian * step;
    Eigen::VectorXd weights(rows);
    Eigen::VectorXd pull(rows);
    for (Eigen::Index row = 0; row < rows; ++row) {
      const double left = residuals[row].value + change[row];
      weights[row] = residuals[row].weight / (width * width + left * left);
      pull[row] = -weights[row] * residuals[row].value;
    }
    const Eigen::MatrixXd weighted = weights.cwiseSqrt().asDiagonal() * jacobian;
    Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(columns, columns);
    normal.selfadjointView<Eigen::Lower>().rankUpdate(weighted.transpose());
    Eigen::VectorXd target = jacobian.transpose() * pull;
    for (Eigen::Index column = 0; column < columns; ++column) {
      const Unknown& unknown = unknowns[column];
      const double precision = pinned[column] ? stiff : 1 / (unknown.doubt * unknown.doubt);
      normal(column, column) += precision;
      target[column] += precision * (pinned[column] ? step[column] : unknown.prior);
    }
    step = normal.llt().solve(target);
    for (Eigen::Index column = 0; column < columns; ++column) {
      const double bounded = std::clamp(step[column], unknowns[column].low, unknowns[column].high);
      if (bounded != step[column]) pinned[column] = true;
      step[column] = bounded;
    }
  }
  return {step.begin(), step.end()};
}

}  // namespace stepsim::estimate
