#include "sim/floor.hpp"

#include <algorithm>

#include "sim/job/job.hpp"
#include "sim/step/step.hpp"
#include "sim/strategies/optimizer.hpp"

namespace stepsim::sim {
namespace {

bool every_gpu_runs_the_whole_model(const Job& job) {
  const Training& training = job.training();
  return !job.is_one_process() && job.data_parallel_ranks() == job.gpus() &&
         training.expert_parallel.value_or(1) == 1;
}

Bytes activations_of(const Job& job) {
  if (job.training().offload.activations != OffloadTarget::none) return {};
  Bytes held = job.workload.layers.back().backward_peak;
  for (const workload::Layer& layer : job.workload.layers) held += layer.kept * layer.repeat;
  return held;
}

}  // namespace

Floor floor_of(const Scenario& scenario, const Parameters& parameters) {
  const Job job = prepare(scenario, Batch::usual);
  if (!every_gpu_runs_the_whole_model(job)) return {};
  Schedule schedule;
  const Step step(job, parameters, Folding::folded, *job.training().grad_accum, schedule);

  Floor floor;
  for (const Rank& rank : step.ranks()) {
    const Cost& model = rank.model().total();
    floor.pass = std::max({floor.pass, model.forward.gpu + model.recompute.gpu + model.backward.gpu,
                           model.forward.host + model.recompute.host + model.backward.host});
  }
  const Cost& model = step.ranks().front().model().total();
  floor.weights = model.stored * job.model_copies();
  floor.optimizer = state_of(job, update_of(job, model));
  // FSDP's fp32 shards take the place of the 16-bit weights.
  if (job.runtime == Runtime::fsdp && job.has_master_weights()) floor.optimizer -= model.gradients;

  const bool uneven = scenario.data.padding == Padding::longest;
  floor.activations = activations_of(uneven ? prepare(scenario, Batch::longest) : job) *
                      step.parameters().activation_share;
  return floor;
}

}  // namespace stepsim::sim
