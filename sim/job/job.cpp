#include "sim/job/job.hpp"

#include <fmt/format.h>

#include "core/degrees.hpp"
#include "sim/job/checks.hpp"
#include "sim/job/defaults.hpp"
#include "sim/job/recipe.hpp"
#include "sim/job/recorded_inputs.hpp"
#include "topology/machine.hpp"
#include "workload/model.hpp"

namespace stepsim::sim {
namespace {

Runtime runtime_of(const Job& job) {
  const Training& training = job.training();
  const bool offloads_params = training.offload.params != OffloadTarget::none;
  const bool offloads_optimizer = training.offload.optimizer != OffloadTarget::none;
  const bool fsdp = *training.strategy >= Strategy::fsdp;
  if (job.layout.stages > 1 || (job.layout.expert > 1 && !fsdp)) return Runtime::replicated;
  switch (*training.strategy) {
    case Strategy::single:
    case Strategy::ddp:
      if (offloads_params) return Runtime::zero3;
      return offloads_optimizer ? Runtime::zero : Runtime::replicated;
    case Strategy::dp:  // With one GPU it calls the model itself.
      return job.gpus() == 1 && !offloads_state(training) ? Runtime::replicated
                                                          : Runtime::data_parallel;
    case Strategy::layer_split:
      return Runtime::layer_split;
    case Strategy::zero1:
      return job.habits.own_zero1 && !offloads_optimizer ? Runtime::replicated : Runtime::zero;
    case Strategy::zero0:
    case Strategy::zero2:
      return Runtime::zero;
    case Strategy::zero3:
      return Runtime::zero3;
    case Strategy::fsdp:
    case Strategy::fsdp_grad_op:
    case Strategy::hsdp:
      return Runtime::fsdp;
  }
  return Runtime::replicated;
}

/// Pipelines, and DeepSpeed's experts, sum gradients in one buffer and reduce it at the end.
void adopt_flat_gradients(Job& job) {
  const Strategy strategy = *job.training().strategy;
  job.habits.flat_gradients = true;
  if (strategy > Strategy::ddp && strategy < Strategy::fsdp && !job.habits.own_zero1)
    job.habits.overlaps_reduction = false;
}

Job prepare_as_stated(const Scenario& scenario, Batch batch) {
  Job job{.scenario = scenario, .habits = habits_of(*scenario.training.framework)};
  topology::complete(job.scenario.cluster, job.notes);
  const workload::ModelInputs inputs = workload::inputs_of(*scenario.model);
  assume_basics(job, inputs);
  keep_recorded_inputs(job, inputs);
  arrange(job, inputs);
  job.runtime = runtime_of(job);
  if (job.runtime == Runtime::replicated && (job.layout.stages > 1 || job.layout.expert > 1))
    adopt_flat_gradients(job);
  check(job, inputs);
  job.habits.fusion.accumulation &= job.runtime == Runtime::replicated;
  job.recipe = recipe_of(job, batch);
  job.workload = workload::build(*scenario.model, job.recipe, job.notes);
  check_division(job);
  assume_communication(job);
  return job;
}

/// The value of one degree that breaks no rule at all. Nothing where another is at fault too.
std::optional<int> nearest_that_works(const Scenario& stated, Setting<int> Training::*degree) {
  Scenario scenario = stated;
  std::vector<std::string> notes;
  Cluster cluster = scenario.cluster;
  topology::complete(cluster, notes);
  Setting<int>& setting = scenario.training.*degree;
  for (const int value : divisors_near(cluster.gpus(), setting.value_or(1))) {
    setting = value;
    try {
      prepare_as_stated(scenario, Batch::usual);
      return value;
    } catch (const InputError&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_fp16(Precision precision) {
  return precision == Precision::fp16 || precision == Precision::fp16_amp ||
         precision == Precision::pure_fp16;
}

bool is_bf16(Precision precision) {
  return precision != Precision::fp32 && precision != Precision::tf32 && !is_fp16(precision);
}

bool is_autocast(Precision precision) {
  return precision == Precision::fp16_amp || precision == Precision::bf16_amp;
}

bool Job::has_buckets() const {
  if (runtime != Runtime::replicated) return !is_one_process();
  return habits.flat_gradients ||
         (training().strategy != Strategy::single && training().strategy != Strategy::dp);
}

bool Job::shards_gradients() const {
  return runtime == Runtime::zero3 ||
         (runtime == Runtime::zero && training().strategy != Strategy::zero0 &&
          training().strategy != Strategy::zero1);
}

bool Job::has_master_weights() const {
  const Precision precision = *training().precision;
  const workload::DType trained =
      recipe.peft == PeftMethod::none ? recipe.weights : recipe.adapters;
  return trained == workload::DType::half && precision != Precision::pure_bf16 &&
         precision != Precision::pure_fp16;
}

Job prepare(const Scenario& scenario, Batch batch) {
  try {
    return prepare_as_stated(scenario, batch);
  } catch (const UnfitDegree& error) {
    const std::optional<int> nearest = nearest_that_works(scenario, error.degree);
    if (!nearest) throw;
    throw InputError(error.key(), error.problem(),
                     fmt::format("the nearest that works is {}", *nearest));
  }
}

}  // namespace stepsim::sim
