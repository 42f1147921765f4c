#include "estimate/fit.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace stepsim::estimate {
namespace {

constexpr double loss_scale = 0.1;  // Misses well beyond 10% count ever less.
constexpr double probe = 0.04;      // Wide enough to step over the kinks of max() and of buckets.
constexpr double longest_step = 0.5;
constexpr int shortenings = 2;

std::vector<Measurement> answered(std::vector<Measurement> runs, const Parameters& parameters) {
  std::erase_if(runs, [&](const Measurement& run) { return !miss_of(run, parameters); });
  return runs;
}

}  // namespace

Fit::Fit(std::vector<Measurement> runs, Knowledge start)
    : knowledge_(std::move(start)),
      runs_(answered(std::move(runs), parameters())),
      misses_(point_at(parameters()).misses),
      equations_(runs_, misses_) {
  for (std::size_t index = 0; index < Parameters::count; ++index) {
    if (knowledge_.beliefs[index].prior_doubt > 0) fitted_.push_back(index);
  }
}

Fit::Point Fit::point_at(const Parameters& parameters) const {
  Point point{parameters, std::vector<Miss>(runs_.size())};
  tbb::parallel_for(std::size_t{0}, runs_.size(), [&](std::size_t run) {
    point.misses[run] = miss_of(runs_[run], parameters).value_or(Miss{});
  });
  return point;
}

double Fit::cost_of(const Point& point, std::string_view left_out) const {
  double cost = 0;
  for (const Residual& residual : equations_.residuals(point.misses, left_out)) {
    cost += residual.weight * std::log1p(std::pow(residual.value / loss_scale, 2)) / 2;
  }
  for (const std::size_t index : fitted_) {
    const Belief& belief = knowledge_.beliefs[index];
    cost += std::pow(std::log(point.parameters[index] / belief.prior) / belief.prior_doubt, 2) / 2;
  }
  return cost;
}

void Fit::take_slopes() {
  const std::vector<Residual> here = equations_.residuals(misses_);
  slopes_.clear();
  for (const std::size_t index : fitted_) {
    Parameters moved = parameters();
    const double distance =
        moved[index] * std::exp(probe) <= knowledge_.beliefs[index].high ? probe : -probe;
    moved[index] *= std::exp(distance);
    const std::vector<Residual> there = equations_.residuals(point_at(moved).misses);
    for (std::size_t row = 0; row < here.size(); ++row) {
      slopes_.push_back((there[row].value - here[row].value) / distance);
    }
  }
}

Fit::Point Fit::descend(int steps, std::string_view left_out) const {
  Point point{parameters(), misses_};
  for (int taken = 0; taken < steps; ++taken) {
    std::vector<Unknown> unknowns;
    for (const std::size_t index : fitted_) {
      const Belief& belief = knowledge_.beliefs[index];
      const auto distance_to = [&](double value) {
        return std::log(value / point.parameters[index]);
      };
      unknowns.push_back(
          {.prior = distance_to(belief.prior),
           .doubt = belief.prior_doubt,
           .low = std::clamp(distance_to(belief.low), -longest_step, longest_step),
           .high = std::clamp(distance_to(belief.high), -longest_step, longest_step)});
    }
    const std::vector<double> step =
        robust_step(equations_.residuals(point.misses, left_out), slopes_, unknowns, loss_scale);

    bool lowered = false;
    for (int halvings = 0; halvings <= shortenings && !lowered; ++halvings) {
      Parameters moved = point.parameters;
      for (std::size_t i = 0; i < step.size(); ++i)
        moved[fitted_[i]] *= std::exp(std::ldexp(step[i], -halvings));
      Point next = point_at(moved);
      lowered = cost_of(next, left_out) < cost_of(point, left_out);
      if (lowered) point = std::move(next);
    }
    if (!lowered) break;
  }
  return point;
}

void Fit::improve() {
  take_slopes();
  Point best = descend(6, {});
  knowledge_.parameters = best.parameters;
  misses_ = std::move(best.misses);
}

Parameters Fit::without(std::string_view team) const { return descend(3, team).parameters; }

}  // namespace stepsim::estimate
