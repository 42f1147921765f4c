#include "report/compare/curve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/degrees.hpp"
#include "core/words.hpp"
#include "report/compare/words.hpp"
#include "report/phrases.hpp"

namespace stepsim::report {
namespace {

constexpr double longest_bar = 20;

std::span<const Option> points_of(const Curve& curve, const Comparison& comparison,
                                  const Sweep& sweep) {
  return std::span(comparison.options).subspan(curve.first_option, sweep.points.size());
}

std::string short_key(const Sweep& sweep) {
  if (sweep.key == "cluster.gpus_per_node") return "gpus";
  return sweep.key.substr(sweep.key.find('.') + 1);
}

std::string value_text(const Sweep& sweep, double value) {
  if (sweep.key == "cluster.gpus_per_node") return counted(value, "GPU");
  if (sweep.key == "cluster.nodes") return counted(value, "node");
  const std::string amount = rounded_text(sweep.scale, value);
  return sweep.scale >= Scale::time ? amount : fmt::format("{} {}", short_key(sweep), amount);
}

std::string doubt_text(const TurningPoint& point, Scale scale) {
  const auto& [low, high] = point.range;
  if (low && high)
    return fmt::format(" (likely {} to {})", rounded_text(scale, *low), rounded_text(scale, *high));
  if (low) return fmt::format(" (likely {} or more)", rounded_text(scale, *low));
  return high ? fmt::format(" (likely {} or less)", rounded_text(scale, *high)) : "";
}

std::string turn_text(const TurningPoint& point, const Sweep& sweep) {
  const std::string value = value_text(sweep, point.value);
  const char* const side = point.holds_above ? "from" : "up to";
  switch (point.turn) {
    case Turn::break_even:
      return fmt::format("it beats the baseline {} {}{}", side, value,
                         doubt_text(point, sweep.scale));
    case Turn::beats_one_node:
      return fmt::format("these nodes beat a single one {} {}", side, value);
    case Turn::fits:
      return fmt::format("it fits {} {}", side, value);
    case Turn::levels_off:
      return fmt::format("past {}, more gains 3% at most", value);
  }
  return "";
}

bool has(const Curve& curve, Turn turn) {
  return std::ranges::count(curve.turning_points, turn, &TurningPoint::turn) > 0;
}

}  // namespace

std::string curve_text(const Curve& curve, const Comparison& comparison, const Sweep& sweep) {
  const std::span<const Option> points = points_of(curve, comparison, sweep);
  const auto best = std::ranges::max_element(points, {}, [](const Option& point) {
    return std::pair(point.result.fits(), point.speedup);
  });
  const std::string start = curve.changes.empty() ? "" : fmt::format("with {}, ", curve.changes);
  if (!best->result.fits()) {
    const Option& least = *std::ranges::min_element(
        points, {}, [](const Option& point) { return -point.result.memory.headroom().value(); });
    return fmt::format("{}it fits nowhere in this sweep. With {} it {}.", start, least.changes,
                       shortage_text(least.result));
  }

  std::vector<std::string> clauses;
  if (!curve.changes.empty() && best->speedup < 1 && comparison.baseline.result.fits())
    clauses.emplace_back("it beats the baseline nowhere in this sweep");
  if (curve.one_node_speedup && !has(curve, Turn::beats_one_node)) {
    clauses.push_back(
        fmt::format("these nodes beat a single one {} this sweep",
                    best->speedup > *curve.one_node_speedup ? "all through" : "nowhere in"));
  }
  // Along a degree the speed falls again, and with oversubscription it only falls.
  const bool may_fall = !sweep.values.empty() &&
                        (is_degree(sweep.key) || sweep.key == "cluster.network.oversubscription");
  for (const TurningPoint& point : curve.turning_points) {
    if (!may_fall || point.turn != Turn::levels_off) clauses.push_back(turn_text(point, sweep));
  }
  if (may_fall) {
    const auto end = std::ranges::max_element(sweep.values);
    const Option& last = points[end - sweep.values.begin()];
    if (&last != &*best && last.result.fits())
      clauses.push_back(
          fmt::format("at {} it is {}", value_text(sweep, *end), gain_text(last.speedup_range)));
  } else if (sweep.values.size() > 1 && !has(curve, Turn::levels_off) && !has(curve, Turn::fits)) {
    clauses.push_back(fmt::format("it still gains at {}, the end of the sweep",
                                  value_text(sweep, std::ranges::max(sweep.values))));
  }
  const std::string fastest = fmt::format(
      "fastest is {}={}: {}. {}", short_key(sweep), sweep.points[best - points.begin()],
      comparison.baseline.result.fits() ? gain_text(best->speedup_range) : "it makes the job fit",
      best->reason);
  if (clauses.empty()) return fmt::format("{}the {}", start, fastest);
  return fmt::format("{}{}. The {}", start, joined(clauses, "; "), fastest);
}

void add_curve_table(Page& page, const Curve& curve, const Comparison& comparison,
                     const Sweep& sweep) {
  const std::span<const Option> points = points_of(curve, comparison, sweep);
  const Result& baseline = comparison.baseline.result;
  double most = 1;
  for (const Option& point : points) most = std::max(most, point.result.fits() ? point.speedup : 0);
  const auto last_cell = [&](const Result& result, double speedup) {
    if (comparison.batch) return tuning_text(result.scenario);
    return std::string(result.fits() ? std::lround(longest_bar * speedup / most) : 0, '#');
  };

  std::vector<Page::Row> rows{{short_key(sweep), "samples/s", "speed-up (likely)", "verdict",
                               comparison.batch ? "best settings" : ""},
                              {"baseline", number_text(baseline.samples_per_second), "1",
                               baseline.fits() ? "" : "does-not-fit", last_cell(baseline, 1)}};
  for (const Option& point : points) {
    rows.push_back({sweep.points[rows.size() - 2], number_text(point.result.samples_per_second),
                    speedup_text(point), std::string(name_of(point.verdict)),
                    last_cell(point.result, point.speedup)});
  }
  page.table(rows);
}

}  // namespace stepsim::report
