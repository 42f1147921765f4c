#include "planner/compare/turning_points.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "planner/compare.hpp"

namespace stepsim::planner {
namespace {

using Test = std::function<bool(const Result&)>;

constexpr double precision = 0.005;
constexpr int most_halvings = 40;

struct Point {
  double value = 0;
  const Option* option = nullptr;
};

std::vector<Point> ascending(const SweptOption& curve) {
  std::vector<Point> points;
  points.reserve(curve.points.size());
  for (const Option& option : curve.points)
    points.push_back({curve.sweep.values[points.size()], &option});
  std::ranges::stable_sort(points, {}, &Point::value);
  return points;
}

/// `holds` is true at one of the two points and false at the other.
TurningPoint bisect(Turn turn, const SweptOption& curve, Point below, Point above,
                    const Test& holds) {
  const bool whole = curve.sweep.scale == Scale::count;
  const bool holds_above = holds(above.option->result);
  double low = below.value;
  double high = above.value;
  for (int step = 0; step < most_halvings && high - low > (whole ? 1 : precision * high); ++step) {
    const double middle = whole ? std::floor(std::midpoint(low, high)) : std::midpoint(low, high);
    const std::optional<Result> result = curve.at(middle, *below.option, *above.option);
    ((result && holds(*result)) == holds_above ? high : low) = middle;
  }
  return {turn, holds_above ? high : low, holds_above};
}

/// The first of two neighbours on which `holds` differs.
auto first_change(const std::vector<Point>& points, const Test& holds) {
  return std::ranges::adjacent_find(points, [&](const Point& a, const Point& b) {
    return holds(a.option->result) != holds(b.option->result);
  });
}

/// Where one end of the speed-up's range passes `level`, read off the points on logarithmic axes.
std::optional<double> crossing(const std::vector<Point>& points, double Range<double>::*end,
                               double level) {
  const auto excess = [&](const Point& point) {
    return std::log(point.option->speedup_range.*end / level);
  };
  const auto below = std::ranges::adjacent_find(
      points, [&](const Point& a, const Point& b) { return (excess(a) < 0) != (excess(b) < 0); });
  if (below == points.end()) return std::nullopt;
  const Point& above = below[1];
  const double share = excess(*below) / (excess(*below) - excess(above));
  if (below->value <= 0) return std::lerp(below->value, above.value, share);
  return below->value * std::pow(above.value / below->value, share);
}

std::optional<TurningPoint> tie_with(double rival, Turn turn, const SweptOption& curve,
                                     const std::vector<Point>& points) {
  const Test wins = [&](const Result& result) { return result.samples_per_second >= rival; };
  const auto below = first_change(points, wins);
  const bool matters = std::ranges::any_of(points, [&](const Point& point) {
    return std::abs(point.option->result.samples_per_second / rival - 1) > least_difference;
  });
  if (below == points.end() || !matters) return std::nullopt;

  TurningPoint tie = bisect(turn, curve, *below, below[1], wins);
  // The points' ranges are against the baseline, and say nothing of another rival.
  if (turn == Turn::break_even && curve.sweep.scale != Scale::count) {
    tie.range = {crossing(points, &Range<double>::high, 1),
                 crossing(points, &Range<double>::low, 1)};
    if (!tie.holds_above) std::swap(tie.range.low, tie.range.high);
    if (tie.range.low) tie.range.low = std::min(*tie.range.low, tie.value);
    if (tie.range.high) tie.range.high = std::max(*tie.range.high, tie.value);
  }
  return tie;
}

/// Nothing where only the last point is near the best, since the curve may still rise.
std::optional<TurningPoint> plateau(const SweptOption& curve, const std::vector<Point>& points) {
  if (points.size() < 2) return std::nullopt;
  double best = 0;
  for (const Point& point : points) best = std::max(best, point.option->result.samples_per_second);
  const Test is_near = [&](const Result& result) {
    return result.fits() && result.samples_per_second * (1 + least_difference) >= best;
  };
  const auto first = std::ranges::find_if(
      points, [&](const Point& point) { return is_near(point.option->result); });
  if (first + 1 == points.end()) return std::nullopt;
  if (first == points.begin()) return TurningPoint{Turn::levels_off, first->value};
  return bisect(Turn::levels_off, curve, first[-1], *first, is_near);
}

}  // namespace

std::vector<TurningPoint> turning_points(const SweptOption& curve, const Rivals& rivals) {
  std::vector<TurningPoint> found;
  if (curve.sweep.values.empty()) return found;
  const auto add = [&](const std::optional<TurningPoint>& point) {
    if (point) found.push_back(*point);
  };

  const std::vector<Point> all = ascending(curve);
  std::vector<Point> fitting = all;
  std::erase_if(fitting, [](const Point& point) { return !point.option->result.fits(); });
  if (rivals.baseline) add(tie_with(*rivals.baseline, Turn::break_even, curve, fitting));
  if (rivals.one_node) add(tie_with(*rivals.one_node, Turn::beats_one_node, curve, fitting));
  if (const auto below = first_change(all, &Result::fits); below != all.end())
    add(bisect(Turn::fits, curve, *below, below[1], &Result::fits));
  std::optional<TurningPoint> level = plateau(curve, fitting);
  if (level && level->value == fitting.front().value && !all.front().option->result.fits())
    level->value = found.back().value;  // It is level from where it starts to fit.
  add(level);
  return found;
}

}  // namespace stepsim::planner
