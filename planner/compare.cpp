#include "planner/compare.hpp"

#include "estimate/anchor.hpp"
#include "planner/speedup.hpp"

namespace stepsim::planner {
namespace {

using estimate::Response;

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
    const estimate::Width width =
        speedup_width({base, anchored.response}, {trial, response}, anchored.evidence);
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
