#include "sim/kernels/model_cost.hpp"

namespace stepsim::sim {
namespace {

Cost cost_of(const workload::Segment& segment, const KernelTimer& timer) {
  Cost cost{.forward = timer.run(segment.forward, segment.module_calls, Phase::forward),
            .recompute = timer.run(segment.recompute, segment.module_calls, Phase::recompute),
            .backward = timer.run(segment.backward, segment.module_calls, Phase::backward),
            .parameters = segment.parameters,
            .tensors = static_cast<double>(segment.tensors),
            .stored = segment.stored,
            .module_calls = static_cast<double>(segment.module_calls)};
  if (segment.trainable) {
    cost.trainable = cost.parameters;
    cost.trainable_tensors = cost.tensors;
    cost.gradients = cost.stored;
  }
  return cost;
}

}  // namespace

Cost& Cost::operator+=(const Cost& next) {
  forward += next.forward;
  recompute += next.recompute;
  backward = Run{next.backward} += backward;
  parameters += next.parameters;
  tensors += next.tensors;
  stored += next.stored;
  trainable += next.trainable;
  trainable_tensors += next.trainable_tensors;
  gradients += next.gradients;
  module_calls += next.module_calls;
  return *this;
}

ModelCost::ModelCost(const workload::Workload& workload, const KernelTimer& timer) {
  distinct_.reserve(workload.layers.size());  // `layers_` points into it.
  for (const workload::Layer& layer : workload.layers) {
    LayerCost& cost = distinct_.emplace_back();
    cost.layer = &layer;
    cost.segments.reserve(layer.segments.size());
    for (const workload::Segment& segment : layer.segments) {
      cost += cost.segments.emplace_back(cost_of(segment, timer));
    }
    layers_.insert(layers_.end(), layer.repeat, &cost);
  }
  for (const LayerCost* layer : layers_) total_ += *layer;
}

}  // namespace stepsim::sim
