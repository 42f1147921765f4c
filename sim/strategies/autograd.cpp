#include "sim/strategies/autograd.hpp"

#include <utility>

#include "sim/strategies/input_pipeline.hpp"

namespace stepsim::sim {

Autograd::Autograd(Rank& rank, const Pass& pass)
    : rank_(rank), pass_(pass), scale_(rank.parameters().activation_share) {}

Bytes Autograd::kept(const LayerCost& layer) const { return layer.layer->kept * scale_; }

bool Autograd::is_head(const LayerCost& layer) const {
  return &layer == rank_.model().layers().back();
}

bool Autograd::offloads(const LayerCost& layer) const {
  return layer.layer->role == workload::LayerRole::block &&
         rank_.job().training().offload.activations != OffloadTarget::none;
}

void Autograd::forward(const LayerCost& layer) {
  rank_.launch(layer.forward);
  keep(layer);
}

void Autograd::reference_forward(const LayerCost& layer) {
  rank_.launch(layer.forward);
  rank_.use_briefly(layer.layer->forward_peak * scale_, Held::activations);
}

void Autograd::forward_all() {
  if (rank_.job().has_reference_pass()) {
    for (const LayerCost* layer : rank_.model().layers()) reference_forward(*layer);
  }
  for (const LayerCost* layer : rank_.model().layers()) forward(*layer);
}

void Autograd::keep(const LayerCost& layer) {
  const workload::Layer& sizes = *layer.layer;
  rank_.launch(Run::memory(kept(layer) + sizes.cached, sizes.forward_peak * scale_),
               Held::activations);
  weight_casts_ += sizes.cached;
  if (is_head(layer) && rank_.job().habits.keeps_logits) hold_until_end(sizes.output);
  if (!offloads(layer)) return;

  TaskId stored = rank_.copy(Copy::to_host, kept(layer), rank_.record());
  if (rank_.job().training().offload.activations == OffloadTarget::nvme) {
    stored = rank_.copy(Copy::to_disk, kept(layer), stored);
  } else {
    rank_.holdings.host_activations = offloaded_ += kept(layer);
  }
  // A side stream lets one layer's copy run beside the next layer's kernels.
  const TaskId earlier = std::exchange(last_offload_, stored);
  rank_.wait(rank_.job().habits.offloads_beside_compute ? earlier : stored);
  rank_.release(kept(layer), Held::activations);
}

void Autograd::hold_until_end(Bytes bytes) {
  rank_.allocate(bytes, Held::activations);
  until_end_ += bytes;
}

void Autograd::restore(const LayerCost& layer) {
  const Job& job = rank_.job();
  rank_.release(std::exchange(weight_casts_, {}), Held::activations);
  if (offloads(layer)) {
    const TaskId here = rank_.record();
    const TaskId earlier = std::exchange(earlier_layer_, here);
    TaskId ready = job.habits.offloads_beside_compute && earlier != no_id ? earlier : here;
    if (job.training().offload.activations == OffloadTarget::nvme) {
      ready = rank_.copy(Copy::from_disk, kept(layer), ready);
    }
    rank_.wait(rank_.copy(Copy::from_host, kept(layer), ready));
    rank_.allocate(kept(layer), Held::activations);
  }
  rank_.launch(Run::memory(-kept(layer), layer.layer->backward_peak * scale_), Held::activations);

  // The head's gradient of a tied matrix waits through all of backward for the embedding's.
  if (is_head(layer) && job.recipe.peft == PeftMethod::none) {
    hold_until_end(Bytes{job.workload.tied_parameters * bytes_of(job.recipe.weights)});
  }
}

void Autograd::keep_skipped(const LayerCost& layer, double count) {
  rank_.allocate(count * (kept(layer) + layer.layer->cached), Held::activations);
  weight_casts_ += count * layer.layer->cached;
}

void Autograd::restore_skipped(const LayerCost& layer, double count) {
  rank_.release(count * kept(layer), Held::activations);
}

void Autograd::begin_backward(const LayerCost& layer) {
  restore(layer);
  rank_.launch(layer.recompute);
}

void Autograd::accumulate(const Cost& cost) {
  if (pass_.first) {
    rank_.allocate(cost.gradients, Held::gradients);
  } else {
    rank_.use_briefly(cost.gradients, Held::gradients);
    rank_.elementwise(3 * cost.gradients, cost.trainable_tensors);
  }
}

void Autograd::finish() { rank_.release(until_end_, Held::activations); }

void begin_pass(Rank& rank, const Pass& pass) {
  rank.begin(pass);
  feed(rank);
  if (rank.job().habits.walks_modules) {
    rank.python(rank.model().total().module_calls * rank.parameters().trainer_walk);
  }
}

}  // namespace stepsim::sim
