#include "planner/search.hpp"

#include "planner/search/placements.hpp"
#include "planner/search/tuner.hpp"

namespace stepsim::planner {
namespace {

std::optional<Scenario> choose_settings(Scenario scenario, Range<double> global_batch,
                                        const Parameters& parameters, const Progress& progress,
                                        decltype(&Tuner::best) choice) {
  scenario.cluster.gpus_per_node = completed(scenario.cluster).gpus_per_node;
  const SearchRules rules{.global_batch = global_batch, .doubts_slots = false, .poll = [&] {
                            progress("searching settings", 0);
                          }};
  const Simulator simulator = simulator_with(parameters);
  Tuner tuner(std::move(scenario), rules, simulator);
  const std::optional<Settings> chosen = (tuner.*choice)({});
  return chosen ? std::optional(tuner.scenario_of(*chosen)) : std::nullopt;
}

}  // namespace

Scenario without_tuning(Scenario scenario) {
  Training& training = scenario.training;
  const Training untouched;
  training.strategy = untouched.strategy;
  training.shard_group = untouched.shard_group;
  training.offload.optimizer = untouched.offload.optimizer;
  training.offload.params = untouched.offload.params;
  training.offload.pin_memory = untouched.offload.pin_memory;
  training.micro_batch = untouched.micro_batch;
  training.grad_accum = untouched.grad_accum;
  training.checkpointing = untouched.checkpointing;
  training.overlap_comm = untouched.overlap_comm;
  training.bucket_size = untouched.bucket_size;
  training.max_reuse_distance = untouched.max_reuse_distance;
  training.max_live_parameters = untouched.max_live_parameters;
  training.prefetch_parameters = untouched.prefetch_parameters;
  training.sync_every_pass = untouched.sync_every_pass;
  if (has_degrees(*training.framework)) forget_split(training);
  return scenario;
}

std::optional<Scenario> best_settings(const Scenario& scenario, Range<double> global_batch,
                                      const Parameters& parameters, const Progress& progress) {
  return choose_settings(scenario, global_batch, parameters, progress, &Tuner::best);
}

std::optional<Scenario> leanest_settings(const Scenario& scenario, Range<double> global_batch,
                                         const Parameters& parameters) {
  return choose_settings(scenario, global_batch, parameters, no_progress, &Tuner::leanest);
}

}  // namespace stepsim::planner
