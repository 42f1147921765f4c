#include "estimate/least_squares.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace stepsim::estimate {

std::vector<double> robust_step(std::span<const Residual> residuals, std::span<const double> slopes,
                                std::span<const Unknown> unknowns, double scale, Start start) {
  const bool afresh = start == Start::priors;
  const int reweightings = afresh ? 20 : 6;
  const double widest_scale = afresh ? 0.3 : scale;
  constexpr double narrowing = 0.75;
  constexpr double stiff = 1e9;
  const Eigen::Index rows = std::ssize(residuals);
  const Eigen::Index columns = std::ssize(unknowns);
  const Eigen::Map<const Eigen::MatrixXd> jacobian(slopes.data(), rows, columns);

  Eigen::VectorXd step(columns);
  for (Eigen::Index column = 0; column < columns; ++column)
    step[column] = afresh ? unknowns[column].prior : 0;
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

CurveFit robust_fit(const ResidualsAt& residuals_at, std::span<const double> noise,
                    std::span<const double> doubts, double scale) {
  using Eigen::VectorXd;
  constexpr int rounds = 16;
  constexpr double widest_scale = 8;
  constexpr double narrowing = 0.6;
  constexpr double nudge = 0.02;
  constexpr double longest_step = 1.5;
  const auto vector_of = [](std::span<const double> values) -> VectorXd {
    return Eigen::Map<const VectorXd>(values.data(), std::ssize(values));
  };
  const auto at = [&](const VectorXd& point) {
    return vector_of(residuals_at({point.data(), doubts.size()}));
  };
  const VectorXd precision = vector_of(noise).array().square().inverse();
  const VectorXd prior = vector_of(doubts).array().square().inverse();

  VectorXd point = VectorXd::Zero(prior.size());
  Eigen::MatrixXd jacobian(precision.size(), prior.size());
  VectorXd linearised_at = VectorXd::Constant(prior.size(), longest_step);
  for (int round = 0; round < rounds; ++round) {
    const double width = std::max(scale, widest_scale * std::pow(narrowing, round));
    const auto loss = [&](const VectorXd& where) {
      const VectorXd each = (at(where) / width).array().square().log1p();
      return width * width * precision.dot(each) + prior.dot(where.cwiseAbs2());
    };
    const bool stale = (point - linearised_at).cwiseAbs().maxCoeff() > nudge;
    if (stale) linearised_at = point;
    for (Eigen::Index column = 0; stale && column < point.size(); ++column) {
      const VectorXd aside = nudge * VectorXd::Unit(point.size(), column);
      jacobian.col(column) = (at(point + aside) - at(point - aside)) / (2 * nudge);
    }
    const VectorXd left = at(point);
    const VectorXd weights = precision.array() / (1 + (left / width).array().square());
    const Eigen::MatrixXd pull = jacobian.transpose() * weights.asDiagonal();
    Eigen::MatrixXd normal = pull * jacobian;
    normal.diagonal() += prior;
    VectorXd step = -normal.llt().solve(pull * left + prior.cwiseProduct(point));
    step /= std::max(1.0, step.cwiseAbs().maxCoeff() / longest_step);
    if (step.cwiseAbs().maxCoeff() < 1e-4) continue;
    const double before = loss(point);
    for (int halving = 0; halving < 6; ++halving, step /= 2) {
      if (loss(point + step) < before) {
        point += step;
        break;
      }
    }
  }
  const VectorXd leverage = jacobian.cwiseAbs().colwise().maxCoeff();
  return {{point.begin(), point.end()}, {leverage.begin(), leverage.end()}};
}

}  // namespace stepsim::estimate
