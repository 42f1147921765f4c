#include "formats/comparison.hpp"

#include "formats/results.hpp"
#include "formats/values.hpp"
#include "formats/yaml.hpp"

namespace stepsim::formats {
namespace {

Node or_null(const std::optional<double>& value) { return value ? Node(*value) : Node(); }

Node open_range_node(const Range<std::optional<double>>& range) {
  return Node::List{or_null(range.low), or_null(range.high)};
}

Node changes_node(const Changes& changes) {
  Node::Map changed;
  for (const auto& [key, value] : changes.list) {
    std::erase_if(changed, [&name = key](const auto& earlier) { return earlier.first == name; });
    changed.emplace_back(key, value);
  }
  return changed;
}

Node settings_node(const std::vector<KeyChange>& settings) {
  Node::Map members;
  members.reserve(settings.size());
  for (const auto& [key, value] : settings) members.emplace_back(key, parse_yaml(value, {}));
  return members;
}

Node cost_node(const RunningCost& cost) {
  return Node::Map{
      {"power_w", cost.power.value()},
      {"per_hour", or_null(cost.hour.money)},
      {"per_sample", or_null(cost.sample.money)},
      {"per_run", cost.run ? or_null(cost.run->money) : Node()},
      {"kwh_per_sample", cost.sample.kilowatt_hours},
      {"kwh_per_run", cost.run ? Node(cost.run->kilowatt_hours) : Node()},
  };
}

Node payback_node(const Payback& payback) {
  return Node::Map{{"purchase", payback.purchase},
                   {"saving_per_hour", or_null(payback.saving_per_hour)},
                   {"hours", or_null(payback.hours)},
                   {"hours_range", open_range_node(payback.hours_range)}};
}

Node replanned_node(const Replanned& replanned) {
  return Node::Map{{"speedup", replanned.speedup},
                   {"speedup_range", range_node(replanned.speedup_range)},
                   {"verdict", name_of(replanned.verdict)},
                   {"settings", settings_node(replanned.settings)},
                   {"baseline_fits", replanned.baseline_fits},
                   {"baseline_speedup", replanned.baseline_speedup},
                   {"baseline_settings", settings_node(replanned.baseline_settings)}};
}

Node over_observed_node(const OverObserved& over) {
  return Node::Map{{"speedup", over.speedup}, {"if_gap_stays", or_null(over.if_gap_stays)}};
}

Node option_node(const Option& option, const Changes& changes, const Result& baseline) {
  return Node::Map{
      {"changes", changes_node(changes)},
      {"speedup", option.speedup},
      {"speedup_range", range_node(option.speedup_range)},
      {"speedup_before", option.speedup_before},
      {"speedup_at_x4", or_null(option.speedup_at_x4)},
      {"verdict", name_of(option.verdict)},
      {"reason", option.reason},
      {"makes_fit", option.result.fits() && !baseline.fits()},
      {"depends_on", option.depends_on ? Node(option.depends_on->input) : Node()},
      {"measure", option.depends_on ? Node(option.depends_on->measure) : Node()},
      {"over_observed", option.over_observed ? over_observed_node(*option.over_observed) : Node()},
      {"settings", settings_node(option.settings)},
      {"speedup_with_same_settings",
       option.fallback ? Node(option.fallback->samples_per_second / baseline.samples_per_second)
                       : Node()},
      {"replanned", option.replanned ? replanned_node(*option.replanned) : Node()},
      {"cost", cost_node(option.cost)},
      {"payback", option.payback ? payback_node(*option.payback) : Node()},
      {"result", result_node(option.result)},
  };
}

Node curve_node(const Curve& curve, const Sweep& sweep) {
  Node::List turns;
  turns.reserve(curve.turning_points.size());
  for (const TurningPoint& point : curve.turning_points) {
    turns.emplace_back(Node::Map{{"kind", name_of(point.turn)},
                                 {"value", point.value},
                                 {"text", rounded_text(sweep.scale, point.value)},
                                 {"holds", point.holds_above ? "above" : "below"},
                                 {"range", open_range_node(point.range)}});
  }
  return Node::Map{{"with", curve.changes},
                   {"first_option", static_cast<double>(curve.first_option)},
                   {"one_node_speedup", or_null(curve.one_node_speedup)},
                   {"turning_points", std::move(turns)}};
}

Node sweep_node(const Sweep& sweep, const std::vector<Curve>& curves) {
  Node::List nodes;
  nodes.reserve(curves.size());
  for (const Curve& curve : curves) nodes.push_back(curve_node(curve, sweep));
  return Node::Map{{"key", sweep.key},
                   {"points", text_list(sweep.points)},
                   {"values", Node::List(sweep.values.begin(), sweep.values.end())},
                   {"curves", std::move(nodes)}};
}

Node::Map comparison_members(const Comparison& comparison, const std::optional<Sweep>& sweep,
                             std::span<const Changes> changes) {
  Node::List options;
  options.reserve(changes.size());
  for (const Option& option : comparison.options)
    options.push_back(option_node(option, changes[options.size()], comparison.baseline.result));
  return {{"method", comparison.method ? Node(name_of(*comparison.method)) : Node()},
          {"global_batch", comparison.batch ? Node(comparison.batch->samples) : Node()},
          {"baseline", estimate_node(comparison.baseline)},
          {"baseline_settings", settings_node(comparison.settings)},
          {"baseline_cost", cost_node(comparison.cost)},
          {"options", std::move(options)},
          {"sweep", sweep ? sweep_node(*sweep, comparison.curves) : Node()}};
}

}  // namespace

Node comparisons_node(const Comparisons& all, std::span<const Changes> changes) {
  Node::Map members = comparison_members(all.each[all.main], all.sweep, changes);
  members.emplace(members.begin(), "format", answer_format);
  Node::List methods;
  for (const Comparison& comparison : all.each) {
    if (comparison.method) methods.emplace_back(comparison_members(comparison, all.sweep, changes));
  }
  members.emplace_back("methods", std::move(methods));
  return members;
}

}  // namespace stepsim::formats
