#include "estimate/fit.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace stepsim::estimate {
namespace {

constexpr double slope_step = 0.04;  // Wide enough to step over the kinks of max() and of buckets.
constexpr int most_steps = 3;
constexpr int most_halvings = 2;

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
    const double distance = moved[index] * std::exp(slope_step) <= knowledge_.beliefs[index].high
                                ? slope_step
                                : -slope_step;
    moved[index] *= std::exp(distance);
    const std::vector<Residual> there = equations_.residuals(point_at(moved).misses);
    for (std::size_t row = 0; row < here.size(); ++row) {
      slopes_.push_back((there[row].value - here[row].value) / distance);
    }
  }
}

Parameters Fit::stepped(const Point& from, std::string_view left_out, Start start) const {
  std::vector<Unknown> unknowns;
  for (const std::size_t index : fitted_) {
    const Belief& belief = knowledge_.beliefs[index];
    const auto distance_to = [&](double value) { return std::log(value / from.parameters[index]); };
    unknowns.push_back({distance_to(belief.prior), belief.prior_doubt, distance_to(belief.low),
                        distance_to(belief.high)});
  }
  const std::vector<double> step = robust_step(equations_.residuals(from.misses, left_out), slopes_,
                                               unknowns, loss_scale, start);
  Parameters moved = from.parameters;
  for (std::size_t i = 0; i < step.size(); ++i) moved[fitted_[i]] *= std::exp(step[i]);
  return moved;
}

Fit::Point Fit::descend(Point point, std::string_view left_out) const {
  for (int taken = 0; taken < most_steps; ++taken) {
    Parameters target = stepped(point, left_out, Start::here);
    bool lowered = false;
    for (int halvings = 0; halvings <= most_halvings && !lowered; ++halvings) {
      Point next = point_at(target);
      lowered = cost_of(next, left_out) < cost_of(point, left_out);
      if (lowered) point = std::move(next);
      for (const std::size_t index : fitted_)
        target[index] = std::sqrt(target[index] * point.parameters[index]);
    }
    if (!lowered) break;
  }
  return point;
}

void Fit::improve() {
  take_slopes();
  Point best = descend({parameters(), misses_}, {});
  knowledge_.parameters = best.parameters;
  misses_ = std::move(best.misses);
}

Parameters Fit::without(std::string_view team) const {
  // The first step is taken whatever it costs: the present values have seen this team.
  return descend(point_at(stepped({parameters(), misses_}, team, Start::priors)), team).parameters;
}

}  // namespace stepsim::estimate
