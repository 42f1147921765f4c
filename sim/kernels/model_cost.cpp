#include "sim/kernels/model_cost.hpp"

namespace stepsim::sim {
namespace {

Cost cost_of(const workload::Segment& segment, const auto& run) {
  Cost cost{.forward = run(segment.forward, segment.module_calls, Phase::forward),
            .recompute = run(segment.recompute, segment.module_calls, Phase::recompute),
            .backward = run(segment.backward, segment.module_calls, Phase::backward),
            .parameters = segment.parameters,
            .expert_parameters = segment.of_experts ? segment.parameters : 0,
            .tensors = static_cast<double>(segment.tensors),
            .stored = segment.stored,
            .module_calls = static_cast<double>(segment.module_calls),
            .accumulates = segment.accumulates};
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
  expert_parameters += next.expert_parameters;
  tensors += next.tensors;
  stored += next.stored;
  trainable += next.trainable;
  trainable_tensors += next.trainable_tensors;
  gradients += next.gradients;
  module_calls += next.module_calls;
  return *this;
}

ModelCost::ModelCost(const workload::Workload& workload, const KernelTimer& timer,
                     ExchangeTimer& exchanges) {
  distinct_.reserve(workload.layers.size());  // `layers_` points into it.
  for (const workload::Layer& layer : workload.layers) {
    LayerCost& cost = distinct_.emplace_back();
    cost.layer = &layer;
    cost.segments.reserve(layer.segments.size());
    const auto run = [&](std::span<const workload::Operator> operators, int module_calls,
                         Phase phase) {
      return exchanges.run(timer, operators, module_calls, phase, layer.repeat, exchanged_);
    };
    for (const workload::Segment& segment : layer.segments) {
      cost += cost.segments.emplace_back(cost_of(segment, run));
    }
    layers_.insert(layers_.end(), layer.repeat, &cost);
  }
  for (const LayerCost* layer : layers_) total_ += *layer;
}

}  // namespace stepsim::sim
