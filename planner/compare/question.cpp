#include "planner/compare/question.hpp"

#include <algorithm>

#include "core/degrees.hpp"
#include "core/error.hpp"
#include "planner/compare.hpp"
#include "planner/compare/on_all_cores.hpp"
#include "planner/compare/payback.hpp"
#include "planner/compare/tuner.hpp"
#include "planner/compare/turning_points.hpp"

namespace stepsim::planner {
namespace {

// Past these, the searches that nobody asked for would take seconds.
constexpr std::size_t most_checked_options = 8;
constexpr int most_checked_gpus = 64;

/// The state of one comparison while its curves are read.
struct Setup {
  const Question& question;
  const Yardstick& yardstick;
  const std::optional<SideTuner>& tuner;
  const Progress& progress;
};

std::optional<Result> simulate_if_possible(const Setup& setup, const auto& make_scenario) {
  try {
    return setup.yardstick.simulate(make_scenario());
  } catch (const InputError&) {  // Such as a count of GPUs that the shard groups do not divide.
    return std::nullopt;
  }
}

std::optional<Result> at_its_best(const Setup& setup, const auto& make_side) {
  return simulate_if_possible(setup, [&] {
    return setup.tuner ? setup.tuner->best(make_side(), setup.progress) : make_side().scenario;
  });
}

/// Between two rates or sizes, the settings of one neighbour are the best too, or nearly.
std::optional<Result> between(const Setup& setup, std::size_t curve, double value,
                              const Option& below, const Option& above) {
  setup.progress("", 0);
  const auto side = [&] { return setup.question.swept_to(curve, value); };
  if (!setup.tuner || setup.question.sweep->scale == Scale::count) return at_its_best(setup, side);
  const auto like = [&](const Option& neighbour) {
    return simulate_if_possible(
        setup, [&] { return setup.tuner->with_settings_of(side(), neighbour.result.scenario); });
  };
  return std::ranges::max(like(below), like(above), {}, [](const std::optional<Result>& result) {
    return result ? std::pair(result->fits(), result->samples_per_second) : std::pair(false, 0.0);
  });
}

/// Who sweeps the network of several nodes wants to know from where they beat one.
std::optional<Result> one_node_rival(const Setup& setup, const Result& baseline,
                                     const Option& point, Alternative side) {
  if (!setup.question.sweep->key.starts_with("cluster.network.") ||
      *baseline.scenario.cluster.nodes == 1 || *point.result.scenario.cluster.nodes == 1)
    return std::nullopt;
  side.scenario.cluster.nodes = 1;
  std::optional<Result> alone = at_its_best(setup, [&] { return side; });
  return alone && alone->fits() ? alone : std::nullopt;
}

Curve read_curve(const Setup& setup, const Comparison& comparison, std::size_t index) {
  const Question& question = setup.question;
  const Result& baseline = comparison.baseline.result;
  const std::size_t length = question.sweep->points.size();
  Curve curve{.changes = question.curves[index], .first_option = index * length};
  const std::span points = std::span(comparison.options).subspan(curve.first_option, length);

  Rivals rivals;
  if (!curve.changes.empty() && baseline.fits()) rivals.baseline = baseline.samples_per_second;
  if (const std::optional<Result> alone = one_node_rival(
          setup, baseline, points.front(), question.alternatives[curve.first_option])) {
    rivals.one_node = alone->samples_per_second;
    curve.one_node_speedup = alone->samples_per_second / baseline.samples_per_second;
  }
  const auto at = [&](double value, const Option& below, const Option& above) {
    return between(setup, index, value, below, above);
  };
  curve.turning_points = turning_points({*question.sweep, points, at}, rivals);
  return curve;
}

CommonBatch batch_of(const Question& question, const Knowledge& knowledge) {
  if (question.global_batch) return {*question.global_batch};
  return common_batch(question.baseline.scenario, question.alternatives, knowledge.parameters);
}

/// With a `batch`, each side has its best settings.
Comparison compare_once(const Question& question, std::optional<CommonBatch> batch,
                        std::optional<Method> method, const Knowledge& knowledge,
                        const Progress& progress) {
  std::optional<SideTuner> tuner;
  Yardstick::Retune retune;
  Scenario baseline = question.baseline.scenario;
  std::vector<Alternative> alternatives = question.alternatives;
  if (batch) {
    tuner.emplace(SideTuner{method, batch->samples, knowledge.parameters});
    retune = [&](const Alternative& side) { return tuner->best(side, progress); };
    baseline = retune(question.baseline);
    on_all_cores(alternatives.size(), "finding the best settings", progress,
                 [&](std::size_t index, const Progress& inner) {
                   Alternative& side = alternatives[index];
                   side = tuner->best_beside(side, baseline, inner);
                 });
  }

  const Yardstick yardstick(baseline, question.observations, knowledge, retune);
  Comparison comparison = yardstick.compare(alternatives, progress);
  comparison.method = method;
  comparison.batch = batch;
  comparison.settings = changes_between(question.baseline.scenario, baseline);
  for (std::size_t index = 0; index < alternatives.size(); ++index) {
    comparison.options[index].settings =
        changes_between(question.alternatives[index].scenario, alternatives[index].scenario);
  }
  comparison.prices = question.baseline.prices;
  add_costs(comparison);

  std::vector<Curve> curves(question.curves.size());
  on_all_cores(curves.size(), "finding break-even points", progress,
               [&](std::size_t index, const Progress& inner) {
                 curves[index] = read_curve({question, yardstick, tuner, inner}, comparison, index);
               });
  comparison.curves = std::move(curves);
  return comparison;
}

/// An option that names settings asks about those, and gets no remark.
bool is_worth_checking(const Alternative& side, const Result& baseline, const Result& option) {
  const auto is_setting = [](const std::string& key) { return key.starts_with("training"); };
  return std::ranges::none_of(side.keys, is_setting) &&
         std::max(baseline.scenario.cluster.gpus(), option.scenario.cluster.gpus()) <=
             most_checked_gpus;
}

void add_replanned(Comparison& comparison, const Question& question, const Knowledge& knowledge,
                   const Progress& progress) {
  const Result& baseline = comparison.baseline.result;
  Question again{.baseline = question.baseline,
                 .observations = question.observations,
                 .global_batch = question.global_batch};
  std::vector<Option*> checked;
  for (std::size_t index = 0; index < comparison.options.size(); ++index) {
    Option& option = comparison.options[index];
    if (!is_worth_checking(question.alternatives[index], baseline, option.result)) continue;
    again.alternatives.push_back(question.alternatives[index]);
    checked.push_back(&option);
  }
  if (checked.empty() || checked.size() > most_checked_options) return;

  const Comparison best =
      compare_once(again, batch_of(question, knowledge), {}, knowledge, progress);
  const Result& tuned = best.baseline.result;
  for (std::size_t index = 0; index < checked.size(); ++index) {
    const Option& option = best.options[index];
    if (option.verdict == checked[index]->verdict && tuned.fits() == baseline.fits()) continue;
    checked[index]->replanned = {
        .speedup = option.speedup,
        .speedup_range = option.speedup_range,
        .verdict = option.verdict,
        .baseline_fits = tuned.fits(),
        .baseline_speedup = tuned.samples_per_second / baseline.samples_per_second,
        .baseline_settings = best.settings,
        .settings = option.settings};
  }
}

/// The fullest method that the baseline holds with ease. Failing that, with checkpointing; then
/// with offload; then the fullest that any option holds.
std::size_t likeliest_method(const std::vector<Comparison>& each) {
  const auto standing = [](const Comparison& comparison) {
    const Result& baseline = comparison.baseline.result;
    const bool on_gpus = !offloads_state(baseline.scenario.training);
    const bool keeps_activations = baseline.scenario.training.checkpointing == Checkpointing{};
    if (baseline.fits()) return on_gpus ? (keeps_activations ? 4 : 3) : 2;
    return static_cast<int>(std::ranges::any_of(
        comparison.options, [](const Option& option) { return option.result.fits(); }));
  };
  std::size_t main = 0;
  for (std::size_t index = 1; index < each.size(); ++index) {
    if (standing(each[index]) >= std::max(standing(each[main]), 1)) main = index;
  }
  return main;
}

}  // namespace

Comparisons answer(const Question& question, const Knowledge& knowledge, const Progress& progress) {
  std::optional<CommonBatch> batch;
  if (question.tuning >= Tuning::best) batch = batch_of(question, knowledge);
  Comparisons all{.sweep = question.sweep};
  if (question.tuning != Tuning::best_of_each_method) {
    all.each.push_back(compare_once(question, batch, {}, knowledge, progress));
    if (question.tuning == Tuning::stated_and_checked && !question.sweep)
      add_replanned(all.each.front(), question, knowledge, progress);
    return all;
  }

  const std::vector<Method> methods = methods_for(question.baseline.scenario, knowledge.parameters);
  all.each.resize(methods.size());
  on_all_cores(methods.size(), "comparing each method at its best", progress,
               [&](std::size_t index, const Progress& inner) {
                 all.each[index] = compare_once(question, batch, methods[index], knowledge, inner);
               });
  all.main = likeliest_method(all.each);
  return all;
}

}  // namespace stepsim::planner
