#include "planner/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/degrees.hpp"
#include "core/quantity_text.hpp"
#include "estimate/measured_doubts.hpp"
#include "planner/compare/direction.hpp"
#include "planner/compare/on_all_cores.hpp"
#include "planner/speedup.hpp"

namespace stepsim::planner {
namespace {

using estimate::Response;
using estimate::Trial;

Verdict verdict_on(Range<double> speedup) {
  const auto [low, high] = speedup;
  if (low > 1 + least_difference) return Verdict::faster;
  if (high < 1 - least_difference) return Verdict::slower;
  return low >= 1 - least_difference && high <= 1 + least_difference ? Verdict::no_difference
                                                                     : Verdict::depends;
}

double speedup_of(const Result& option, const Result& baseline) {
  return option.samples_per_second / baseline.samples_per_second;
}

/// The range keeps its `likeliest` value, should that lie outside.
Range<double> cut(Range<double> range, Range<double> possible, double likeliest) {
  return {std::max(range.low, std::min(possible.low, likeliest)),
          std::min(range.high, std::max(possible.high, likeliest))};
}

/// The input that stands for the lanes of a desktop's slots, if the trial leaves them open.
const estimate::Unsure* open_slots(const Trial& trial) {
  if (estimate::pcie_is_measured(trial.usual().scenario.cluster)) return nullptr;
  const auto found = std::ranges::find(trial.inputs(), Scope::desktop_slots, [&](const auto& each) {
    return trial.doubts().inputs[each.first].scope;
  });
  return found == trial.inputs().end() ? nullptr : &*found;
}

Response in_wide_slots(const Trial& trial, Response response) {
  if (const estimate::Unsure* slots = open_slots(trial)) response.shifts.erase(*slots);
  return response;
}

/// RAM that is not stated is taken to be enough, so more of it would seem to be of no use.
bool adds_to_unknown_ram(const Option& option, const Result& baseline) {
  return option.verdict == Verdict::no_difference && offloads_state(baseline.scenario.training) &&
         !baseline.scenario.cluster.ram.has_value() && option.result.scenario.cluster.ram.stated();
}

}  // namespace

Yardstick::Yardstick(const Scenario& baseline, std::span<const Observation> observations,
                     const Knowledge& knowledge, Retune retune)
    : retune_(std::move(retune)),
      trial_(baseline, knowledge),
      anchored_(estimate::anchor(trial_, observations)),
      narrow_(in_narrow_slots(trial_, {.scenario = baseline})) {}

Result Yardstick::simulate(const Scenario& scenario) const {
  return trial_.variant(scenario).at(anchored_.evidence.likeliest);
}

std::optional<Yardstick::Tried> Yardstick::in_narrow_slots(const Trial& trial,
                                                           Alternative side) const {
  if (!open_slots(trial) || !anchored_.evidence.timed_runs.empty()) return std::nullopt;
  const int generation = trial.usual().scenario.cluster.pcie->front().generation;
  side.scenario.cluster.pcie = std::vector{PcieSlot{generation, 4}};
  Trial narrow = trial_.variant(retune_ ? retune_(side) : side.scenario);
  Response response = estimate::respond(narrow, anchored_.evidence);
  return Tried{std::move(narrow), std::move(response)};
}

std::optional<OverObserved> Yardstick::over_observed(const Result& option) const {
  if (!anchored_.anchoring) return std::nullopt;
  for (const CheckedRun& run : anchored_.anchoring->runs) {
    const Observation& seen = run.observation;
    if (run.accounted_for || is_memory(seen.figure)) continue;
    const Result predicted = simulate(seen.scenario);
    const bool restates_baseline =
        predicted.model.parameters == trial_.usual().model.parameters &&
        changes_between(predicted.scenario, trial_.usual().scenario).empty();
    if (!seen.changes.empty() && !restates_baseline) continue;

    const double predicted_sample = 1 / predicted.samples_per_second;
    const double real_sample = predicted_sample * seen.value / run.after;
    const double new_sample = 1 / option.samples_per_second;
    OverObserved over{.speedup = real_sample / new_sample};
    if (real_sample > predicted_sample)
      over.if_gap_stays = real_sample / (new_sample + real_sample - predicted_sample);
    return over;
  }
  return std::nullopt;
}

Option Yardstick::judge(const Alternative& alternative) const {
  const estimate::Evidence& evidence = anchored_.evidence;
  const Trial trial = trial_.variant(alternative.scenario);
  const Response response = estimate::respond(trial, evidence);
  Option option{.changes = alternative.changes,
                .result = response.result,
                .speedup = speedup_of(response.result, anchored_.response.result),
                .speedup_before = speedup_of(trial.usual(), trial_.usual()),
                .over_observed = over_observed(response.result),
                .prices = alternative.prices};

  const Range<double> possible = possible_speedups(trial_, alternative, trial.usual().scenario);
  std::optional<Doubt> doubt;
  if (const std::optional<Tried> narrow = in_narrow_slots(trial, alternative); narrow || narrow_) {
    const Response wide_baseline = in_wide_slots(trial_, anchored_.response);
    const Response wide_option = in_wide_slots(trial, response);
    const Side before16{trial_, wide_baseline};
    const Side after16{trial, wide_option};
    const Side before4 = narrow_ ? Side{narrow_->trial, narrow_->response} : before16;
    const Side after4 = narrow ? Side{narrow->trial, narrow->response} : after16;
    const double speedup4 = speedup_of(after4.response.result, before4.response.result);
    const estimate::Width width16 = speedup_width(before16, after16, evidence);
    const Range<double> at16 = width16.around(option.speedup);
    const estimate::Width width4 = speedup_width(before4, after4, evidence);
    const Range<double> at4 = width4.around(speedup4);

    option.speedup_at_x4 = speedup4;
    option.range_at_x16 = cut(at16, possible, option.speedup);
    option.range_at_x4 = cut(at4, possible, speedup4);
    option.speedup_range = {std::min(option.range_at_x16.low, option.range_at_x4.low),
                            std::max(option.range_at_x16.high, option.range_at_x4.high)};
    const bool open_either_way =
        verdict_on(at16) == Verdict::depends && verdict_on(at4) == Verdict::depends;
    const double span16 = std::log(at16.high / at16.low);
    const double span4 = std::log(at4.high / at4.low);
    const bool lanes_decide =
        !open_either_way || std::abs(std::log(speedup4 / option.speedup)) > span16 / 4;
    doubt = lanes_decide ? trial.doubts().inputs[open_slots(narrow ? trial : trial_)->first].doubt
                         : (span4 > span16 ? width4 : width16).largest();
  } else {
    const estimate::Width width =
        speedup_width({trial_, anchored_.response}, {trial, response}, evidence);
    option.speedup_range = cut(width.around(option.speedup), possible, option.speedup);
    doubt = width.largest();
  }

  if (alternative.fallback) {  // Should the new settings disappoint, the old ones are still there.
    Option same = judge({.scenario = *alternative.fallback, .keys = alternative.keys});
    double& low = option.speedup_range.low;
    low = std::max(low, std::min(same.speedup_range.low, option.speedup));
    option.range_at_x16.low = std::max(option.range_at_x16.low, low);
    option.range_at_x4.low =
        std::max(option.range_at_x4.low, std::min(low, option.speedup_at_x4.value_or(low)));
    option.fallback = std::move(same.result);
  }

  option.verdict = option.result.fits() ? verdict_on(option.speedup_range) : Verdict::does_not_fit;
  if (option.verdict == Verdict::depends) {
    option.depends_on =
        doubt.value_or(Doubt{"details that stepsim does not model", "time a few steps of each"});
  }
  if (const Result& baseline = anchored_.response.result; adds_to_unknown_ram(option, baseline)) {
    option.verdict = Verdict::depends;
    option.depends_on = {fmt::format("whether you now have the {} of RAM that the baseline needs",
                                     text_of(baseline.memory.host)),
                         "run `free -g`, and give the total as --set cluster.ram=SIZE"};
  }
  return option;
}

Comparison Yardstick::compare(std::span<const Alternative> alternatives,
                              const Progress& progress) const {
  Comparison comparison{.baseline = {anchored_.response.result, anchored_.anchoring},
                        .options = std::vector<Option>(alternatives.size())};
  on_all_cores(alternatives.size(), "comparing", progress, [&](std::size_t index, const Progress&) {
    comparison.options[index] = judge(alternatives[index]);
  });
  return comparison;
}

Comparison compare(const Scenario& baseline, std::span<const Alternative> alternatives,
                   std::span<const Observation> observations, const Knowledge& knowledge,
                   const Progress& progress) {
  return Yardstick(baseline, observations, knowledge).compare(alternatives, progress);
}

}  // namespace stepsim::planner
