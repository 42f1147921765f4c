#include "sim/strategies/optimizer.hpp"

#include <algorithm>

namespace stepsim::sim {
namespace {

/// Counted in arrays of the weights' size, from each optimizer's source.
struct Method {
  double states = 0;
  double sweeps = 0;  ///< Reads and writes.
  double temporaries = 0;
  double kernels = 0;
  bool each_tensor = false;  ///< Launches its kernels tensor by tensor.
};

Method method_of(const Job& job, const Update& update) {
  switch (update.optimizer) {
    case Optimizer::adamw:  // foreach: mul, lerp, mul, addcmul, sqrt, div, add, addcdiv
      return {.states = 2, .sweeps = 20, .temporaries = 1, .kernels = 8};
    case Optimizer::adamw_fused:
      return {.states = 2, .sweeps = 7, .kernels = 1};
    case Optimizer::adamw_8bit:
      return {.states = 2 / update.element_bytes,
              .sweeps = 3 + 4 / update.element_bytes,
              .kernels = 4,
              .each_tensor = true};
    case Optimizer::adafactor:  // Its factored moments are rows and columns only.
      return {.sweeps = 22, .kernels = 22, .each_tensor = true};
    case Optimizer::sgd:
      if (!job.habits.sgd_has_momentum) return {.sweeps = 3, .kernels = 1};
      return {.states = 1, .sweeps = 8, .kernels = 3};
    case Optimizer::lamb:  // Apex's: Adam's update, two norms, then the scaled step.
      return {.states = 2, .sweeps = 13, .kernels = 5};
    case Optimizer::lion:
      return {.states = 1, .sweeps = 19, .kernels = 8, .each_tensor = true};
  }
  return {};
}

}  // namespace

Update update_of(const Job& job, const Cost& cost, double shards) {
  const bool master = job.has_master_weights();
  return {
      .optimizer = *job.training().optimizer,
      .elements = cost.trainable / shards,
      .tensors = std::max(1.0, cost.trainable_tensors / shards),
      .element_bytes = master || cost.trainable == 0 ? 4 : cost.gradients.value() / cost.trainable,
      .master_weights = master};
}

Bytes state_of(const Job& job, const Update& update) {
  const double arrays = method_of(job, update).states + (update.master_weights ? 1 : 0);
  return Bytes{update.elements * update.element_bytes * arrays};
}

Bytes traffic_of(const Job& job, const Update& update) {
  return Bytes{update.elements * update.element_bytes * method_of(job, update).sweeps};
}

void update_on_gpu(Rank& rank, const Update& update) {
  const Job& job = rank.job();
  const Method method = method_of(job, update);
  const Bytes array{update.elements * update.element_bytes};
  const Bytes cast = update.master_weights ? 1.5 * array : Bytes{};
  rank.begin("optimizer");

  rank.elementwise(cast);
  if (job.habits.clips_gradients) rank.elementwise(3 * array, 4);
  if (is_fp16(*job.training().precision)) {  // The loss scaler reads whether anything overflowed.
    rank.elementwise(2 * array);
    rank.synchronize();
  }
  rank.python(update.tensors * rank.parameters().optimizer_launch);
  rank.use_briefly(Bytes{update.elements_at_once * update.element_bytes} *
                   (method.temporaries + (update.master_weights ? 1 : 0)));
  rank.elementwise(method.sweeps * array,
                   method.kernels * (method.each_tensor ? update.tensors : 1));
  rank.elementwise(cast);
}

}  // namespace stepsim::sim
