#include "commands/pictures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "commands/request.hpp"
#include "formats/json.hpp"
#include "formats/pictures/pictures.hpp"
#include "formats/prices.hpp"
#include "planner/pictures/tradeoffs.hpp"
#include "planner/pictures/viewer.hpp"
#include "report/answers.hpp"
#include "report/compare/words.hpp"
#include "report/comparison.hpp"
#include "report/conclusion.hpp"
#include "report/diagnosis.hpp"
#include "report/phrases.hpp"
#include "report/plan/planning.hpp"
#include "report/plan/reasons.hpp"
#include "report/web_page.hpp"
#include "sim/picture/picture.hpp"

namespace stepsim::commands {
namespace {

constexpr std::size_t most_shown_jobs = 6;
constexpr std::size_t most_scaling_curves = 4;

std::string hardware_and_network(const Result& result) {
  const Cluster& cluster = result.scenario.cluster;
  std::string gpus = report::cluster_text(cluster);
  if (*cluster.nodes == 1) return gpus;
  const Network& network = cluster.network;
  return fmt::format("{}, {} a node", gpus, bits_text(*network.speed * *network.nics_per_node));
}

std::string gpu_count_text(const Result& result) {
  return report::counted(result.scenario.cluster.gpus(), "GPU");
}

/// The pictures of one answer, while they are gathered.
class Album {
 public:
  /// Without a `baseline` there are no jobs to show.
  Album(std::string command, const Estimate* baseline, const Context& context)
      : pictures{.command = std::move(command)}, known_(knowledge(context)) {
    report::require_charts();
    if (baseline) viewer_.emplace(*baseline, known_);
  }

  void show(const std::string& label, const Result& result) {
    if (pictures.jobs.size() == most_shown_jobs) return;
    const auto [scenario, parameters] = viewer_.value().inputs_of(result);
    pictures.jobs.push_back(
        {label, hardware_and_network(result), result, sim::picture(scenario, parameters)});
  }

  /// Returns the job on the other counts of GPUs.
  std::vector<Result> scale(const std::string& label, const Result& result) {
    if (pictures.scaling.size() == most_scaling_curves) return {};
    pictures.scaling.push_back({label, viewer_.value().scaled(result)});
    std::vector<Result> others;
    for (ScaledJob& job : pictures.scaling.back().points) {
      job.hardware = hardware_and_network(job.result);
      if (!job.is_own) others.push_back(job.result);
    }
    return others;
  }

  /// All trade-offs are for the work of the first that is added.
  void weigh(const std::string& label, const Result& result, const Prices& prices, bool is_own) {
    if (samples_ == 0) {
      samples_ = planner::samples_trained(result);
      pictures.tradeoffs.work = report::counted(std::round(samples_), "sample");
    }
    if (!result.fits()) return;
    Tradeoff point = planner::tradeoff_of(result, samples_, prices);
    point.label = label;
    point.detail =
        fmt::format("{}; {}", hardware_and_network(result), report::tuning_text(result.scenario));
    point.is_own = is_own;
    pictures.tradeoffs.points.push_back(std::move(point));
  }

  /// One job in full, and what other counts of GPUs would make of it.
  void show_alone(const Result& result, const Prices& prices) {
    show("This job", result);
    weigh(gpu_count_text(result), result, prices, true);
    for (const Result& other : scale("This job", result))
      weigh(gpu_count_text(other), other, prices, false);
  }

  /// The same for one side of a comparison.
  void show_side(const std::string& label, const Result& result, const Prices& prices) {
    show(label, result);
    weigh(label, result, prices, true);
    for (const Result& other : scale(label, result))
      weigh(fmt::format("{}, {}", gpu_count_text(other), label), other, prices, false);
  }

  [[nodiscard]] std::string page(const std::string& answer) {
    planner::mark_frontier(pictures.tradeoffs);
    return report::web_page(
        pictures.command, answer,
        formats::json_text(formats::pictures_node(pictures), formats::Layout::one_line));
  }

  Pictures pictures;

 private:
  Knowledge known_;
  std::optional<planner::Viewer> viewer_;
  double samples_ = 0;
};

Gain gain_of_option(std::string label, const Option& option) {
  return {std::move(label), option.speedup, option.speedup_range, option.result.fits()};
}

/// A curve for each option, and its two ends in full.
void add_sweep(Album& album, const Comparison& comparison, const Sweep& sweep) {
  album.pictures.swept_key = sweep.key;
  album.pictures.swept_values = sweep.values;
  for (const Curve& curve : comparison.curves) {
    const Option* const options = &comparison.options.at(curve.first_option);
    GainCurve drawn{curve.changes.empty() ? "Baseline" : curve.changes};
    for (std::size_t index = 0; index < sweep.points.size(); ++index) {
      const std::string value = sweep.values.empty()
                                    ? sweep.points[index]
                                    : rounded_text(sweep.scale, sweep.values[index]);
      drawn.points.push_back(gain_of_option(value, options[index]));
      album.weigh(options[index].changes, options[index].result, options[index].prices, false);
      if (index == 0 || index + 1 == sweep.points.size())
        album.show(options[index].changes, options[index].result);
    }
    album.pictures.sweep.push_back(std::move(drawn));
  }
}

void add_plan_tradeoff(Tradeoffs& tradeoffs, const Plan& plan, std::string label, bool is_own) {
  Tradeoff point = planner::tradeoff_of(plan);
  point.label = std::move(label);
  point.detail = fmt::format("{}; {}", report::hardware_text(plan), report::settings_text(plan));
  point.is_own = is_own;
  const bool is_new = std::ranges::count(tradeoffs.points, point.detail, &Tradeoff::detail) == 0;
  if (is_new && plan.result().fits()) tradeoffs.points.push_back(std::move(point));
}

/// The plans that the page shows in full, the one that matters most first.
std::vector<std::pair<std::string, const Plan*>> plans_to_show(const Planning& planning) {
  std::vector<std::pair<std::string, const Plan*>> shown;
  if (!planning.plans.empty()) shown.emplace_back("Best plan", &planning.plans.front());
  if (planning.nearest && planning.nearest->closest)
    shown.emplace_back("Closest", &*planning.nearest->closest);
  if (planning.baseline) shown.emplace_back("As it is", &*planning.baseline);
  for (std::size_t index = 1; index < std::min<std::size_t>(planning.plans.size(), 3); ++index)
    shown.emplace_back(report::hardware_text(planning.plans[index]), &planning.plans[index]);
  if (planning.nearest) {
    for (const Remedy& remedy : planning.nearest->remedies)
      shown.emplace_back(text_of(remedy.changes), &remedy.plan);
  }
  return shown;
}

}  // namespace

std::string PageMaker::operator()(const Estimate& estimate) const {
  Album album("simulate", &estimate, context_);
  album.show_alone(estimate.result, formats::read_prices(document_));
  return album.page(report::estimate_text(estimate, report::Colour::html));
}

std::string PageMaker::operator()(const Diagnosis& diagnosis) const {
  Album album("explain", diagnosis.estimate ? &*diagnosis.estimate : nullptr, context_);
  if (diagnosis.estimate)
    album.show_alone(report::explained_job(diagnosis), formats::read_prices(document_));
  for (const Finding& finding : diagnosis.findings) {
    if (!finding.speedup) continue;
    const double speedup = *finding.speedup;
    const char* const doubt = finding.certainty == Certainty::suspected ? " (suspected)" : "";
    album.pictures.gains.push_back(
        {finding.cause + doubt, speedup,
         finding.speedup_range.value_or(Range<double>{speedup, speedup})});
  }
  return album.page(report::diagnosis_text(diagnosis, report::Colour::html));
}

std::string PageMaker::operator()(const Comparisons& all) const {
  const Comparison& main = all.each[all.main];
  Album album("compare", &main.baseline, context_);
  album.show_side("Baseline", main.baseline.result, main.prices);
  if (all.sweep) {
    add_sweep(album, main, *all.sweep);
  } else {
    for (const Option& option : main.options)
      album.show_side(option.changes, option.result, option.prices);
    for (const Comparison& each : all.each) {
      const std::string method =
          each.method ? fmt::format("{}: ", report::method_text(*each.method)) : "";
      for (const Option& option : each.options)
        album.pictures.gains.push_back(gain_of_option(method + option.changes, option));
    }
  }
  if (main.method) album.pictures.method = report::method_text(*main.method);
  return album.page(report::comparisons_text(all, report::Colour::html));
}

std::string PageMaker::operator()(const Planning& planning) const {
  const auto shown = plans_to_show(planning);
  Album album("plan", shown.empty() ? nullptr : &shown.front().second->estimate, context_);
  Tradeoffs& tradeoffs = album.pictures.tradeoffs;
  for (const auto& [label, plan] : shown) {
    const bool is_first = plan == shown.front().second;
    album.show(label, plan->result());
    // One that lacks the memory is shown for that alone.
    const bool can_run = plan->has_room || !planning.nearest;
    if (can_run) add_plan_tradeoff(tradeoffs, *plan, label, is_first);
    if (!is_first) continue;
    if (can_run) album.scale(label, plan->result());
    tradeoffs.work =
        plan->result().run_time ? "the whole job" : report::counted(nominal_samples, "sample");
  }
  for (const std::vector<Plan>* plans : {&planning.plans, &planning.frontier}) {
    for (const Plan& plan : *plans)
      add_plan_tradeoff(tradeoffs, plan, report::hardware_text(plan), false);
  }
  // One that ties would lie on the plan, and might take its place on the frontier.
  for (const Plan& plan : planning.strategies) {
    if (plan.has_room && !plan.ties)
      add_plan_tradeoff(tradeoffs, plan, report::strategy_text(plan), false);
  }
  tradeoffs.deadline = planning.question.deadline;
  tradeoffs.budget = planning.question.budget;
  return album.page(report::planning_text(planning, report::Colour::html));
}

}  // namespace stepsim::commands
