#include "estimate/posterior.hpp"

#include <Eigen/Core>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <set>

#include "estimate/least_squares.hpp"

namespace stepsim::estimate {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Runs = std::span<const ObservedTrial* const>;

/// Runs that differ also differ in what no input explains, which no input should be bent to.
double noise_of(const ObservedTrial& run, Runs runs) {
  const Doubts& doubts = run.trial.doubts();
  const auto between = is_memory(run.observation->figure) ? memory_floor_between : floor_between;
  double apart = 0;
  for (const ObservedTrial* other : runs)
    apart = std::max(apart, between(run.trial.usual(), other->trial.usual(), doubts));
  return std::hypot(doubts.noise, apart / std::sqrt(2));
}

class Problem {
 public:
  explicit Problem(Runs runs) : runs_(runs) {
    const Doubts& doubts = runs.front()->trial.doubts();
    std::set<Unsure> inputs;
    for (const ObservedTrial* run : runs) {
      noise_.push_back(noise_of(*run, runs));
      for (const Unsure& unsure : run->trial.inputs()) {
        if (doubts.inputs[unsure.first].of_memory == is_memory(run->observation->figure))
          inputs.insert(unsure);
      }
    }
    inputs_.assign(inputs.begin(), inputs.end());
    for (const Unsure& unsure : inputs_) {
      const UncertainInput& input = doubts.inputs[unsure.first];
      const auto at = [](double cost, double spread) {
        return spread > 0 ? std::log(cost) / spread : 0;
      };
      bounds_.push_back(
          {at(input.bounds.low, input.spread.low), at(input.bounds.high, input.spread.high)});
    }
  }

  [[nodiscard]] Index size() const { return std::ssize(inputs_); }
  [[nodiscard]] const Unsure& input(Index index) const { return inputs_[index]; }

  [[nodiscard]] Deviations named(const VectorXd& point) const {
    Deviations deviations;
    for (Index index = 0; index < size(); ++index) deviations[inputs_[index]] = point[index];
    return deviations;
  }

  /// In units of each run's noise.
  [[nodiscard]] VectorXd misses(const VectorXd& point) const {
    const Deviations deviations = named(point);
    VectorXd misses(runs_.size());
    for (Index row = 0; row < misses.size(); ++row) {
      const ObservedTrial& run = *runs_[row];
      const double simulated = run.figure_of(run.trial.at(deviations));
      misses[row] = std::log(simulated / run.observation->value) / noise_[row];
    }
    return misses;
  }

  [[nodiscard]] MatrixXd slopes(const VectorXd& point, double half_width) const {
    MatrixXd slopes(runs_.size(), size());
    for (Index column = 0; column < size(); ++column) {
      VectorXd low = point;
      VectorXd high = point;
      low[column] = std::max(point[column] - half_width, bounds_[column].low);
      high[column] = std::min(point[column] + half_width, bounds_[column].high);
      slopes.col(column) = (misses(high) - misses(low)) / (high[column] - low[column]);
    }
    return slopes;
  }

  /// The bounded Gauss-Newton step from `point`, with the priors centred on `centre`.
  [[nodiscard]] VectorXd step(const VectorXd& point, const VectorXd& centre, const VectorXd& misses,
                              const MatrixXd& slopes) const {
    constexpr double scale = 1e4;  // So wide that the robust loss is the plain square.
    std::vector<Residual> residuals;
    for (const double miss : misses) residuals.push_back({miss, scale * scale});
    std::vector<Unknown> unknowns;
    for (Index index = 0; index < size(); ++index) {
      unknowns.push_back({.prior = centre[index] - point[index],
                          .low = bounds_[index].low - point[index],
                          .high = bounds_[index].high - point[index]});
    }
    const std::vector<double> step = robust_step(
        residuals, {slopes.data(), static_cast<std::size_t>(slopes.size())}, unknowns, scale);
    return Eigen::Map<const VectorXd>(step.data(), size());
  }

 private:
  Runs runs_;
  std::vector<double> noise_;
  std::vector<Unsure> inputs_;
  std::vector<Range<double>> bounds_;
};

struct Point {
  VectorXd deviations;
  VectorXd misses;

  [[nodiscard]] double cost() const { return deviations.squaredNorm() + misses.squaredNorm(); }
};

/// Takes as much of one step as lowers the cost, and says whether that was worth another.
bool descend(const Problem& problem, const MatrixXd& slopes, Point& point) {
  const VectorXd step =
      problem.step(point.deviations, VectorXd::Zero(problem.size()), point.misses, slopes);
  for (const double share : {1.0, 0.5, 0.25, 0.1}) {
    const VectorXd deviations = point.deviations + share * step;
    const Point next{deviations, problem.misses(deviations)};
    const double gain = point.cost() - next.cost();
    if (gain <= 0) continue;
    point = next;
    return gain > 0.01;
  }
  return false;
}

/// A straight move leaves the curved surface on which the runs are accounted for: this returns.
VectorXd corrected(const Problem& problem, const MatrixXd& slopes, VectorXd probe,
                   const VectorXd& wanted) {
  VectorXd off = problem.misses(probe) - wanted;
  for (int round = 0; round < 3 && off.norm() > 0.25; ++round) {
    const VectorXd next = probe + problem.step(probe, probe, off, slopes);
    const VectorXd next_off = problem.misses(next) - wanted;
    if (next_off.norm() >= off.norm()) break;
    probe = next;
    off = next_off;
  }
  return probe;
}

}  // namespace

double figure_in(const Result& result, Figure figure) {
  switch (figure) {
    case Figure::step_time:
      return result.step_time.value();
    case Figure::epoch_time:
      return result.epoch_time.value().value();
    case Figure::run_time:
      return result.run_time.value().value();
    case Figure::device:
      return result.memory.device.value();
    case Figure::reserved:
      return result.memory.reserved.value();
    case Figure::allocated:
      return result.memory.allocated.value();
  }
  return 0;
}

double ObservedTrial::figure_of(const Result& result) const {
  return figure_in(result, observation->figure);
}

Likeliest likeliest(Runs runs) {
  constexpr int steps_on_one_slope = 4;
  const Problem problem(runs);
  const VectorXd origin = VectorXd::Zero(problem.size());
  Point point{origin, problem.misses(origin)};
  for (const double half_width : {1.5, 0.7, 0.3}) {
    const MatrixXd slopes = problem.slopes(point.deviations, half_width);
    for (int step = 0; step < steps_on_one_slope; ++step) {
      if (!descend(problem, slopes, point)) break;
    }
  }
  return {problem.named(point.deviations), point.cost(), point.misses.cwiseAbs().maxCoeff()};
}

Probes probes_around(const Deviations& likeliest, Runs runs) {
  const Problem problem(runs);
  VectorXd centre(problem.size());
  for (Index index = 0; index < problem.size(); ++index)
    centre[index] = likeliest.at(problem.input(index));
  const VectorXd misses = problem.misses(centre);
  const MatrixXd slopes = problem.slopes(centre, 0.5);
  const MatrixXd precision =
      MatrixXd::Identity(problem.size(), problem.size()) + slopes.transpose() * slopes;
  const MatrixXd root = Eigen::SelfAdjointEigenSolver<MatrixXd>(precision).operatorInverseSqrt();

  Probes probes;
  for (Index index = 0; index < problem.size(); ++index) {
    const auto probe = [&](double distance) {
      // An input that is hidden at the centre can come to set the pace, where the runs rule it out.
      // Such a probe is drawn in until it is about as likely as it was meant to be.
      constexpr int most_tries = 5;
      VectorXd point;
      for (int tries = 0; tries < most_tries; ++tries, distance *= 0.7) {
        const VectorXd move = distance * root.col(index);
        point = corrected(problem, slopes, centre + move, misses + slopes * move);
        if (std::hypot((point - centre).norm(), (problem.misses(point) - misses).norm()) <=
            1.25 * reach)
          break;
      }
      return problem.named(point);
    };
    probes[problem.input(index)] = {probe(-reach), probe(reach)};
  }
  return probes;
}

}  // namespace stepsim::estimate
