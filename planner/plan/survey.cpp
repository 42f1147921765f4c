#include "planner/plan/survey.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <numeric>

#include "core/error.hpp"
#include "planner/cost.hpp"
#include "planner/search/caution.hpp"
#include "planner/search/headroom.hpp"
#include "planner/search/placements.hpp"
#include "workload/model.hpp"

namespace stepsim::planner {
namespace {

Seconds time_of(const Result& result) {
  if (result.whole_job) return result.whole_job->total();
  return result.run_time.value_or(Seconds{nominal_samples / result.samples_per_second});
}

/// A count that every machine's GPUs divide, unless that is far above the largest.
double common_gpus(const std::vector<MachineOffer>& machines) {
  long largest = 1;
  for (const MachineOffer& machine : machines)
    largest = std::max<long>(largest, completed(machine.cluster).gpus());
  long common = largest;
  for (const MachineOffer& machine : machines) {
    const long wider = std::lcm<long, long>(common, completed(machine.cluster).gpus());
    if (wider <= 4 * largest) common = wider;
  }
  return static_cast<double>(common);
}

bool may_be_one_rank(const Training& training) {
  return training.strategy.stated() ? training.strategy == Strategy::layer_split
                                    : trains_adapters(training);
}

void sort_by_room_and_time(std::vector<Plan>& plans) {
  std::ranges::stable_sort(plans, {},
                           [](const Plan& each) { return std::pair(!each.has_room, each.time); });
}

}  // namespace

Range<double> global_batch_of(const PlanQuestion& question) {
  if (question.global_batch) return *question.global_batch;
  const Training& training = question.scenario.training;
  const bool one_rank =
      training.strategy == Strategy::layer_split || training.strategy == Strategy::single;
  const double ranks = one_rank ? 1
                                : std::max(1.0, std::floor(common_gpus(question.machines) /
                                                           degrees_of(training).gpus_per_rank()));
  double batch = ranks * *training.micro_batch * *training.grad_accum;
  if (!training.micro_batch.stated() || !training.grad_accum.stated()) {
    const bool images =
        workload::inputs_of(*question.scenario.model).modality == workload::Modality::image;
    while (batch < (images ? 256 : 64)) batch *= 2;
  }
  return {batch, batch};
}

Batches batches_on(const MachineOffer& machine, const PlanQuestion& question) {
  Scenario scenario = question.scenario;
  scenario.cluster = machine.cluster;
  return Batches(scenario);
}

Plan plan_of(Scenario scenario, std::vector<int> devices, const MachineOffer& machine,
             const PlanQuestion& question, const Simulator& simulator) {
  Plan plan{
      .scenario = std::move(scenario), .machine = machine.name, .devices = std::move(devices)};
  plan.estimate.result = simulator.simulate(plan.scenario);
  const Result& result = plan.result();
  plan.time = time_of(result);
  const double hours = plan.time.value() / 3600;
  const std::optional<double> rate = cost_per_hour(result, machine.prices);
  if (rate || machine.prices.purchase) {
    plan.running_cost = rate.value_or(0) * hours;
    plan.cost = *plan.running_cost + machine.prices.purchase.value_or(0) * hours /
                                         (*question.hours_per_month * *question.months);
  }
  plan.reserve = with_reserve(result.memory, question.headroom) - result.memory.needed;
  plan.has_room = has_room(result, question.headroom);
  plan.within_limits = plan.time <= question.deadline.value_or(plan.time) &&
                       (!question.budget || plan.cost <= question.budget);
  return plan;
}

Survey::Survey(const PlanQuestion& question, const Simulator& simulator, const Progress& progress,
               bool doubts_slots)
    : question_(question), simulator_(simulator) {
  const Range<double> global_batch = global_batch_of(question);
  const Training& training = question.scenario.training;
  for (const MachineOffer& machine : question.machines) {
    const int per_node = *completed(machine.cluster).gpus_per_node;
    const Batches batches = batches_on(machine, question);
    const auto usable = [&](int gpus) {
      return batches.reach(gpus, global_batch) ||
             (gpus <= per_node && may_be_one_rank(training) && batches.reach(1, global_batch));
    };
    for (Placement& placement : placements_of(machine.cluster, usable)) {
      sites_.push_back({&machine, question.scenario, std::move(placement.devices)});
      sites_.back().scenario.cluster = std::move(placement.cluster);
    }
  }

  const auto done = std::make_shared<std::atomic<int>>(0);
  rules_ = {global_batch, question.headroom, question.exhaustive, doubts_slots,
            [&progress, done, all = sites_.size()] { progress("searching", 1.0 * *done / all); }};
  std::vector<std::optional<Plan>> found(sites_.size());
  tbb::parallel_for(std::size_t{0}, sites_.size(), [&](std::size_t index) {
    rules_.poll();
    Site& site = sites_[index];
    // A part of a machine spells out the disks of its host, which the user may never have stated.
    const auto admits = [&](const Settings& settings) {
      return settings.layout.optimizer != OffloadTarget::nvme ||
             site.machine->cluster.nvme_speed.stated() || training.offload.optimizer.stated() ||
             training.offload.params == OffloadTarget::nvme;
    };
    if (const auto best = site.tuner.emplace(site.scenario, rules_, simulator_, admits).best())
      found[index] = plan_at(site, *best);
    ++*done;
  });

  // Of parts with as many GPUs, the earlier is the more compact, and wins a tie.
  for (std::optional<Plan>& plan : found) {
    if (!plan) continue;
    // Layers that take turns gain nothing from more GPUs than hold them.
    const auto is_as_fast = [&](const Plan& fewer) {
      return fewer.machine == plan->machine && fewer.time <= plan->time * (1 + plan_tie);
    };
    if (plan->scenario.training.strategy == Strategy::layer_split &&
        std::ranges::any_of(plans_, is_as_fast))
      continue;
    if (plans_.empty() || plans_.back().machine != plan->machine ||
        plans_.back().gpus() != plan->gpus()) {
      plans_.push_back(std::move(*plan));
    } else if (plan->time * (1 + plan_tie) < plans_.back().time) {
      plans_.back() = std::move(*plan);
    }
  }
  std::ranges::stable_sort(plans_, {}, &Plan::gpus);
}

Plan Survey::plan_at(const Site& site, const Settings& settings) const {
  return plan_of(site.tuner->scenario_of(settings), site.devices, *site.machine, question_,
                 simulator_);
}

Survey::Site* Survey::site_of(const Plan& plan) {
  const auto site = std::ranges::find_if(sites_, [&](const Site& each) {
    return each.machine->name == plan.machine && each.devices == plan.devices &&
           each.scenario.cluster.gpus() == plan.gpus();
  });
  return site == sites_.end() ? nullptr : &*site;
}

std::vector<Plan> Survey::other_layouts(const Plan& plan) {
  Site* const site = site_of(plan);
  if (!site || !searches_degrees(site->scenario)) return {};

  const Degrees own = degrees_of(plan.scenario.training);
  std::vector<Degrees> shown;
  std::vector<Plan> others;
  for (const auto degree :
       {&Degrees::tensor, &Degrees::stages, &Degrees::context, &Degrees::expert}) {
    for (const int sign : {-1, 1}) {
      const auto differs = [&](const Settings& each) {
        return sign * (each.layout.split.degrees().*degree - own.*degree) > 0;
      };
      std::optional<Settings> found = site->tuner->best(differs);
      // Why no less will do is worth a row. That more has no room says little.
      if (!found && sign < 0) found = site->tuner->leanest(differs);
      if (!found || std::ranges::count(shown, found->layout.split.degrees()) > 0) continue;
      shown.push_back(found->layout.split.degrees());
      try {
        others.push_back(plan_at(*site, *found));
      } catch (const InputError&) {
        continue;  // A stated key rules it out.
      }
    }
  }
  sort_by_room_and_time(others);
  return others;
}

std::vector<Plan> Survey::other_strategies(const Plan& plan) {
  Site* const site = site_of(plan);
  if (!site) return {};

  std::vector<Plan> others;
  for (std::size_t index = 0; index < names<Strategy>.size(); ++index) {
    const auto strategy = static_cast<Strategy>(index);
    if (plan.result().scenario.training.strategy == strategy) continue;
    const auto has_it = [&](const Settings& each) { return each.layout.strategy == strategy; };
    const auto plainly = [&](const Settings& each) {
      return has_it(each) && !each.layout.offloads();
    };
    const std::optional<Settings> best = site->tuner->best(has_it);
    const std::optional<Settings> shown = best ? best : site->tuner->leanest(plainly);
    if (!shown) continue;
    try {
      Plan other = plan_at(*site, *shown);
      if (!best && other.has_room) {  // It is the Trainer's fp32 weights that have none.
        if (const auto real = as_the_trainer_runs(other.result().scenario))
          other = plan_of(*real, site->devices, *site->machine, question_, simulator_);
      }
      others.push_back(std::move(other));
    } catch (const InputError&) {
      continue;  // A stated key rules the strategy out.
    }
  }
  sort_by_room_and_time(others);
  return others;
}

std::optional<Plan> Survey::leanest(const MachineOffer* only) {
  std::optional<Plan> least;
  std::optional<InputError> refusal;
  const auto excess = [&](const Plan& plan) {
    const Result& result = plan.result();
    return std::max((result.memory.needed + plan.reserve) / result.memory.capacity,
                    result.memory.host / host_memory_limit(result.scenario.cluster));
  };
  for (Site& site : sites_) {
    if (only && site.machine != only) continue;
    for (const bool offloads : {false, true}) {
      const auto settings = site.tuner->leanest(
          [&](const Settings& each) { return each.layout.offloads() == offloads; });
      try {
        if (!settings) continue;
        Plan plan = plan_at(site, *settings);
        if (!least || excess(plan) < excess(*least)) least = std::move(plan);
      } catch (const InputError& error) {
        refusal = error;
      }
    }
  }
  if (!least && refusal) throw *refusal;
  return least;
}

std::size_t Survey::searched() const {
  std::size_t count = 0;
  for (const Site& site : sites_) count += site.tuner->searched();
  return count;
}

std::size_t Survey::simulated() const {
  std::size_t count = 0;
  for (const Site& site : sites_) count += site.tuner->simulated();
  return count;
}

}  // namespace stepsim::planner
