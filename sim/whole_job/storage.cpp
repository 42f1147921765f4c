#include "sim/whole_job/storage.hpp"

#include <algorithm>

#include "sim/strategies/optimizer.hpp"

namespace stepsim::sim {
namespace {

// One thread, through unpinned memory. Both are assumed, as round figures: saving also sums and
// writes each byte, and torch.save reached 0.3 GB/s on a 2 GHz virtual machine.
constexpr BytesPerSecond loading_speed = 2 * gigabyte_per_second;
constexpr BytesPerSecond saving_speed = 1 * gigabyte_per_second;

constexpr Bytes published_weight{2};

Cost trained_part(const Job& job) {
  const bool adapters = job.recipe.peft != PeftMethod::none;
  const double count = job.workload.size.trainable_parameters;
  return {
      .trainable = count,
      .gradients = Bytes{count * bytes_of(adapters ? job.recipe.adapters : job.recipe.weights)}};
}

Write write(const Job& job, Bytes bytes, double writers, BytesPerSecond storage) {
  const double on_a_node = std::min<double>(writers, *job.scenario.cluster.gpus_per_node);
  const Bytes each = bytes / writers;
  return {bytes, std::max(each / saving_speed, on_a_node * each / storage)};
}

}  // namespace

bool is_for_pretraining(Framework framework) {
  return framework == Framework::megatron || framework == Framework::torchtitan ||
         framework == Framework::nanotron;
}

Seconds load_time(const Job& job, BytesPerSecond storage) {
  const Bytes bytes = job.workload.size.parameters * published_weight;
  return std::max(bytes / storage, job.model_copies() * bytes / loading_speed);
}

Write write_weights(const Job& job, BytesPerSecond storage) {
  const Bytes bytes = job.recipe.peft == PeftMethod::none
                          ? Bytes{job.workload.size.parameters * bytes_of(job.recipe.weights)}
                          : trained_part(job).gradients;
  return write(job, bytes, is_for_pretraining(*job.training().framework) ? job.gpus() : 1, storage);
}

Write write_optimizer(const Job& job, BytesPerSecond storage) {
  const Strategy strategy = *job.training().strategy;
  const bool sharded = (strategy >= Strategy::zero1 && strategy <= Strategy::hsdp) ||
                       is_for_pretraining(*job.training().framework);
  return write(job, state_of(job, update_of(job, trained_part(job))), sharded ? job.gpus() : 1,
               storage);
}

}  // namespace stepsim::sim
