#include "planner/compare.hpp"

#include "estimate/anchor.hpp"

namespace stepsim::planner {
namespace {

using estimate::Response;

estimate::Width speedup_width(const Response& baseline, const Response& option,
                              const Doubts& doubts) {
  std::map<estimate::Unsure, std::array<double, 2>> gains;
  for (const auto& [response, sign] : {std::pair{&baseline, 1}, std::pair{&option, -1}}) {
    for (const auto& [unsure, shifts] : response->shifts) {
      for (const int end : {0, 1}) gains[unsure][end] += sign * shifts[end].time;
    }
  }
  estimate::Width width(estimate::floor_between(baseline.result, option.result, doubts));
  for (const auto& [unsure, gain] : gains)
    width.add(doubts.inputs[unsure.first].doubt, gain[0], gain[1]);
  return width;
}

Verdict verdict_on(const Option& option) {
  const auto [low, high] = option.speedup_range;
  if (!option.result.fits()) return Verdict::does_not_fit;
  if (low > 1 + least_difference) return Verdict::faster;
  if (high < 1 - least_difference) return Verdict::slower;
  return low >= 1 - least_difference && high <= 1 + least_difference ? Verdict::no_difference
                                                                     : Verdict::depends;
}

}  // namespace

Comparison compare(const Scenario& baseline, std::span<const Alternative> alternatives,
                   std::span<const Observation> observations, const Knowledge& knowledge) {
  const estimate::Trial base(baseline, knowledge);
  const estimate::Anchored anchored = estimate::anchor(base, observations);
  Comparison comparison{.baseline = {anchored.response.result, anchored.anchoring}};

  for (const Alternative& alternative : alternatives) {
    const estimate::Trial trial = base.variant(alternative.scenario);
    const Response response = estimate::respond(trial, anchored.evidence);
    const estimate::Width width = speedup_width(anchored.response, response, knowledge.doubts);
    Option option{
        .changes = alternative.changes,
        .result = response.result,
        .speedup = response.result.samples_per_second / anchored.response.result.samples_per_second,
        .speedup_before = trial.usual().samples_per_second / base.usual().samples_per_second};
    option.speedup_range = width.around(option.speedup);
    option.verdict = verdict_on(option);
    if (option.verdict == Verdict::depends) {
      option.depends_on = width.largest().value_or(
          Doubt{"details that stepsim does not model", "time a few steps of each"});
    }
    comparison.options.push_back(std::move(option));
  }
  return comparison;
}

}  // namespace stepsim::planner
