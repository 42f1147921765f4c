#include "planner/plan.hpp"

#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "core/keys.hpp"
#include "estimate/anchor.hpp"
#include "planner/plan/framework.hpp"
#include "planner/plan/nearest.hpp"
#include "planner/plan/ranking.hpp"
#include "planner/plan/survey.hpp"
#include "planner/search/caution.hpp"
#include "planner/search/placements.hpp"
#include "planner/search/space.hpp"

namespace stepsim::planner {
namespace {

/// A range costs dozens of simulations, so only so many plans are given, and each machine's best.
constexpr std::size_t most_plans = 4;
constexpr double worth_a_word = 1.1;

/// What turns `plan` into the scenario of an observed run.
std::string changes_back(const Scenario& plan, Scenario observed) {
  std::vector<KeyChange> changes;
  Scenario from = plan;
  const bool other_gpu = *plan.cluster.gpu != *observed.cluster.gpu;
  const std::vector<Key> before = keys_of(from);
  const std::vector<Key> after = keys_of(observed);
  const auto stated_text = [](const Key& key) {
    return key.has_value() && !key.assumed() ? key.value_text() : "null";
  };
  for (std::size_t index = 0; index < after.size(); ++index) {
    std::string value = stated_text(after[index]);
    // Another GPU resets the keys that belong to it.
    const bool reset = other_gpu && after[index].name.starts_with("cluster.") && value != "null";
    if (reset || value != stated_text(before[index]))
      changes.push_back({std::string(after[index].name), std::move(value)});
  }
  return text_of(changes);
}

/// Gives `plan` the estimate that `stepsim simulate` gives for its scenario and the observations.
void add_ranges(Plan& plan, std::vector<Observation> observations, const Knowledge& knowledge) {
  // A launch file sets these, so they are the plan's word and no longer a default.
  Training& training = plan.scenario.training;
  const Training& complete = plan.result().scenario.training;
  const auto state = [&](auto key) {
    if ((complete.*key).has_value()) training.*key = *(complete.*key);
  };
  state(&Training::precision);
  state(&Training::shard_group);
  state(&Training::fsdp_version);
  for (Observation& observation : observations)
    observation.changes = changes_back(plan.scenario, observation.scenario);
  plan.estimate = estimate::estimate(plan.scenario, observations, knowledge);
}

std::vector<Plan> shown_of(std::vector<Plan> plans) {
  std::vector<Plan> shown;
  for (Plan& plan : plans) {
    if (shown.size() < most_plans || std::ranges::count(shown, plan.machine, &Plan::machine) == 0)
      shown.push_back(std::move(plan));
  }
  return shown;
}

Plan baseline_of(const PlanQuestion& question, const Simulator& simulator) {
  std::vector<int> devices(*completed(question.baseline->cluster).gpus_per_node);
  std::iota(devices.begin(), devices.end(), 0);
  const bool own_machine = question.machines.front().name.empty();
  return plan_of(*question.baseline, std::move(devices),
                 own_machine ? question.machines.front() : MachineOffer{}, question, simulator);
}

/// The job's own settings stand for their GPUs unless the search beats them: no change is simplest.
void let_baseline_compete(std::vector<Plan>& plans, const Plan& baseline,
                          const Planning& planning) {
  const double batch = baseline.result().global_batch;
  const Scenario& kept = planning.question.scenario;
  const std::vector<KeyChange> pinned = changes_between(baseline.scenario, kept);
  const bool agrees = std::ranges::none_of(pinned, [&](const KeyChange& change) {
    return std::ranges::count(changes_between(Scenario{}, kept), change) > 0;
  });
  if (!baseline.has_room || !agrees || batch < planning.global_batch.low ||
      batch > planning.global_batch.high) {
    return;
  }
  for (Plan& plan : plans) {
    if (plan.machine.empty() && plan.gpus() == baseline.gpus() &&
        baseline.time <= plan.time * (1 + plan_tie)) {
      plan = baseline;
    }
  }
}

void add_alternatives(Planning& planning, Survey& survey, const Simulator& simulator) {
  const Plan& best = planning.plans.front();
  planning.strategies = survey.other_strategies(best);
  planning.layouts = survey.other_layouts(best);
  for (std::vector<Plan>* others : {&planning.strategies, &planning.layouts}) {
    for (Plan& other : *others) other.ties = other.has_room && tie(other, best, Goal::time);
  }
  // Beside a split model, the layouts say what has no room, and some are strategies at their best.
  std::erase_if(planning.strategies, [&](const Plan& other) {
    if (!other.has_room && splits_model(best.scenario.training)) return true;
    return std::ranges::any_of(planning.layouts, [&](const Plan& layout) {
      return changes_between(layout.scenario, other.scenario).empty();
    });
  });
  for (const Plan& plan : survey.plans()) {
    if (plan.machine == best.machine && plan.gpus() > best.gpus()) planning.all_gpus = plan;
  }
  const PlanQuestion& question = planning.question;
  const MachineOffer& machine =
      *std::ranges::find(question.machines, best.machine, &MachineOffer::name);
  const Cluster whole = completed(machine.cluster);
  const Batches batches = batches_on(machine, question);
  const std::vector<double> units = batches.units(whole.gpus());
  if (!units.empty() && !batches.reach(whole.gpus(), planning.global_batch)) {
    planning.batch_for_all_gpus =
        std::max(1.0, std::round(planning.global_batch.high / units.front())) * units.front();
  }
  if (*best.scenario.cluster.nodes > 1 && !framework_to_try(question) && !question.baseline &&
      !question.scenario.training.framework.stated())
    planning.untried_framework = framework_with_degrees(question.scenario);
  if (const std::optional<Scenario> real = as_the_trainer_runs(best.result().scenario))
    planning.as_trainer_runs = simulator.simulate(*real);
}

std::optional<NarrowSlots> narrow_slots_of(const Planning& planning, const Simulator& simulator,
                                           const Progress& progress) {
  const Plan& best = planning.plans.front();
  const std::optional<Cluster> narrow = with_narrow_slots(best.result());
  if (!narrow || !planning.question.observations.empty()) return std::nullopt;

  PlanQuestion question = planning.question;
  question.global_batch = planning.global_batch;
  question.machines = {{best.machine, best.scenario.cluster}};
  question.machines.front().cluster.pcie = narrow->pcie;
  Scenario same = best.scenario;
  same.cluster.pcie = narrow->pcie;
  const Seconds time = plan_of(std::move(same), {}, {}, question, simulator).time;
  const Survey survey(question, simulator, progress);
  const auto fastest = std::ranges::min_element(survey.plans(), {}, &Plan::time);
  if (fastest == survey.plans().end() || time < fastest->time * worth_a_word) return std::nullopt;
  return NarrowSlots{time, *fastest};
}

/// The plan that lost only because the slots might be narrow.
std::optional<Plan> wide_slots_of(const Planning& planning, const Simulator& simulator,
                                  const Progress& progress) {
  constexpr int most_desktop_gpus = 4;
  const PlanQuestion& question = planning.question;
  const auto is_in_doubt = [](const MachineOffer& machine) {
    const int gpus = completed(machine.cluster).gpus();
    return !machine.cluster.pcie.stated() && gpus > 1 && gpus <= most_desktop_gpus;
  };
  if (question.goal != Goal::time || !std::ranges::all_of(question.machines, is_in_doubt))
    return std::nullopt;
  const Survey survey(question, simulator, progress, false);
  const std::vector<Plan> plans = ranked(survey.plans(), question.goal);
  if (plans.empty() || plans.front().time * worth_a_word > planning.plans.front().time)
    return std::nullopt;
  return plans.front();
}

std::vector<RuledOut> ruled_out_of(const PlanQuestion& question, const std::vector<Plan>& plans,
                                   Survey& survey) {
  std::vector<RuledOut> ruled_out;
  for (const MachineOffer& machine : question.machines) {
    if (machine.name.empty() || std::ranges::count(plans, machine.name, &Plan::machine) > 0)
      continue;
    RuledOut& out = ruled_out.emplace_back(RuledOut{machine.name});
    for (const Plan& plan : survey.plans()) {
      if (plan.machine == machine.name && (!out.closest || plan.time < out.closest->time))
        out.closest = plan;
    }
    try {
      if (!out.closest) out.closest = survey.leanest(&machine);
    } catch (const InputError& error) {
      out.why = error.what();
    }
  }
  return ruled_out;
}

Planning planning_of(const PlanQuestion& question, Survey& survey, const Simulator& simulator,
                     const Knowledge& knowledge, const Progress& progress) {
  const Training& training = question.scenario.training;
  Planning planning{
      .question = question,
      .global_batch = global_batch_of(question),
      .chose_global_batch = !question.global_batch &&
                            (!training.micro_batch.stated() || !training.grad_accum.stated())};
  std::vector<Plan> plans = survey.plans();
  if (question.baseline) {
    planning.baseline = baseline_of(question, simulator);
    let_baseline_compete(plans, *planning.baseline, planning);
  }
  planning.frontier = frontier_of(plans);
  planning.plans = shown_of(ranked(std::move(plans), question.goal));
  planning.ruled_out = ruled_out_of(question, planning.plans, survey);
  planning.break_evens = break_evens_of(planning.plans, question);
  if (planning.plans.empty()) {
    planning.nearest = nearest_to(question, survey, simulator, progress);
  } else {
    add_alternatives(planning, survey, simulator);
    planning.narrow_slots = narrow_slots_of(planning, simulator, progress);
    planning.in_wide_slots = wide_slots_of(planning, simulator, progress);
  }
  planning.searched = survey.searched();
  planning.simulated = survey.simulated();

  tbb::parallel_for_each(planning.plans, [&](Plan& each) {
    progress("finding ranges", 1);
    add_ranges(each, question.observations, knowledge);
  });
  return planning;
}

/// Its best plan. Where none is within the limits, the fastest.
std::optional<Plan> foremost(const Survey& survey, Goal goal) {
  if (survey.plans().empty()) return std::nullopt;
  const std::vector<Plan> within = ranked(survey.plans(), goal);
  return within.empty() ? std::ranges::min(survey.plans(), {}, &Plan::time) : within.front();
}

Planning plan_with(const PlanQuestion& question, const Simulator& simulator,
                   const Knowledge& knowledge, const Progress& progress) {
  Survey own(question, simulator, progress);
  const std::optional<Framework> framework = framework_to_try(question);
  if (!framework) return planning_of(question, own, simulator, knowledge, progress);

  PlanQuestion moved = question;
  moved.scenario.training.framework = *framework;
  Survey other(moved, simulator, progress);
  const std::optional<Plan> staying = foremost(own, question.goal);
  const std::optional<Plan> moving = foremost(other, question.goal);
  const bool moves = moving && (!staying || (staying->within_limits == moving->within_limits
                                                 ? is_worth_a_move(*staying, *moving, question.goal)
                                                 : moving->within_limits));
  Planning planning =
      planning_of(moves ? moved : question, moves ? other : own, simulator, knowledge, progress);
  planning.chose_framework = moves;
  if (!moves || !splits_model(question.scenario.training))
    planning.other_framework = moves ? staying : moving;
  planning.searched = own.searched() + other.searched();
  planning.simulated = own.simulated() + other.simulated();
  return planning;
}

}  // namespace

Planning plan(const PlanQuestion& question, const Knowledge& knowledge, const Progress& progress) {
  if (question.observations.empty())
    return plan_with(question, simulator_with(knowledge.parameters), knowledge, progress);
  const estimate::Trial base(question.observations.front().scenario, knowledge);
  const estimate::Evidence evidence = estimate::anchor(base, question.observations).evidence;
  return plan_with(question, simulator_with(base, evidence), knowledge, progress);
}

}  // namespace stepsim::planner
