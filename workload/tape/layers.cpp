// The half of Tape that deals in layers, modules and weights.
#include <cmath>
#include <utility>

#include "workload/tape/tape.hpp"

namespace stepsim::workload {

Tape::Tape(const Recipe& recipe) : recipe_(recipe), fusion_(recipe.fusion), lora_targets_(recipe) {
  if (fusion_.compiled) {
    fusion_.norm = fusion_.pointwise = fusion_.softmax = true;
    fusion_.triton_norm = false;  // Compiled code launches its kernels directly.
  }
  constexpr int usual_steps = 256;
  recording_.steps.reserve(usual_steps);
  recording_.buffers.reserve(usual_steps);
  recording_.accesses.reserve(std::size_t{3} * usual_steps);
  recording_.nodes.reserve(usual_steps / 2);
  recording_.forward.reserve(usual_steps / 2);
  recording_.backward.reserve(usual_steps);
  workload_.layers.reserve(4);
}

std::pair<int, bool> Tape::take_alike(int count) {
  const double share = recipe_.checkpointed_share;
  const auto due_within = [&](int blocks) {
    return static_cast<int>(std::lround(share * (blocks_so_far_ + blocks))) - checkpointed_so_far_;
  };
  // Each stage of a pipeline recomputes its own share, so there they are spread over the model.
  if (recipe_.split.stages && share > 0 && share < 1) count = 1;
  const int due = due_within(count);
  const int alike = due > 0 ? due : count;
  blocks_so_far_ += alike;
  checkpointed_so_far_ += due;
  return {alike, due > 0};
}

Tensor Tape::begin_layer(std::string_view name, LayerRole role, const Tensor& input) {
  layer_ = {.name = name, .role = role};
  layer_.segments.reserve(12);
  layer_.segments.push_back({.module_calls = 1});
  layer_parameters_ = layer_flops_ = 0;
  cast_source_ = {};
  opening_ = {};
  recording_.buffers.clear();
  recording_.accesses.clear();
  recording_.steps.clear();
  recording_.nodes.clear();
  recording_.forward.clear();
  recording_.backward.clear();

  recording_.input = {};
  // Sequence parallelism begins and ends with the blocks. The all-reduces of the embedding and the
  // head stand for the scatter and the gather there, which move as much.
  Shape shape = input;
  const bool splits_tokens = recipe_.split.sequence && role == LayerRole::block;
  if (std::exchange(tokens_are_split_, splits_tokens) != splits_tokens)
    shape.rows *= splits_tokens ? 1.0 / recipe_.split.tensor : recipe_.split.tensor;
  if (input.exists()) recording_.input = {shape, add_buffer({.bytes = shape.bytes()})};
  if (input.requires_grad()) recording_.input = requiring_grad(recording_.input);
  return recording_.input;
}

void Tape::schedule(bool checkpointed) {
  const Tensor& output = recording_.output;
  if (output.requires_grad()) {
    const int incoming = add_buffer({.bytes = output.bytes()});
    recording_.buffers[output.gradient].value = incoming;
  }
  unwind(recording_);

  std::optional<Recompute> checkpoint;
  if (checkpointed && !recording_.backward.empty()) {
    checkpoint = recipe_.recompute;
    choose_recomputed(recording_, recipe_.recompute);
  }
  emit_kernels(recording_, fusion_.compiled, layer_);
  measure_memory(recording_, checkpoint, layer_);
}

void Tape::end_layer(const Tensor& output, int repeat, bool checkpointed) {
  recording_.output = output;
  if (idle_) {
    layer_flops_ = 0;
  } else {
    schedule(checkpointed);
  }
  layer_.repeat = repeat;
  workload_.size.parameters += repeat * layer_parameters_;
  workload_.size.forward_per_sample += Flops{repeat * layer_flops_ / recipe_.batch};
  for (const Segment& segment : layer_.segments) {
    if (segment.trainable) workload_.size.trainable_parameters += repeat * segment.parameters;
  }
  workload_.layers.push_back(std::move(layer_));
}

void Tape::begin_module(std::string_view name) {
  // Whatever runs before a layer's first module goes with that module.
  if (!layer_.segments.back().name.empty()) layer_.segments.emplace_back();
  layer_.segments.back().name = name.substr(name.rfind('.') + 1);
  call_modules(1);
}

void Tape::call_modules(int count) {
  layer_.segments.back().module_calls +=
      loop_.grouped ? count : count * static_cast<int>(loop_.turns);
}

void Tape::accumulate_result() {
  layer_.segments.back().accumulates = true;
  recording_.accesses.back().bytes *= 2 * bytes_of(DType::fp32) / bytes_of(recipe_.weights);
}

bool Tape::trains_weights() const { return recipe_.peft == PeftMethod::none && !frozen_; }

Tensor Tape::leaf(const Shape& shape, bool trainable) {
  Tensor tensor = constant(shape);
  if (trainable) tensor.gradient = add_buffer({.external = true, .of_weight = true});
  layer_.segments.back().trainable = trainable;
  return tensor;
}

Tensor Tape::parameter(const Shape& shape, double bytes_each, bool trainable) {
  Segment& segment = layer_.segments.back();
  segment.parameters += loop_.weights * shape.elements();
  segment.of_experts = loop_.of_experts;
  segment.tensors += loop_.grouped ? 1 : static_cast<int>(loop_.weights);
  segment.stored += Bytes{loop_.weights * shape.elements() * bytes_each};
  return leaf(shape, trainable);
}

Tensor Tape::weight(double rows, double width) {
  layer_parameters_ += loop_.weights * rows * width;
  return parameter({rows, width, recipe_.weights}, bytes_of(recipe_.weights), trains_weights());
}

Tensor Tape::quantized_weight(double rows, double width, double bytes_each) {
  layer_parameters_ += loop_.weights * rows * width;
  const DType type = recipe_.quantization == Quantization::int8 ? DType::int8 : DType::int4;
  return parameter({rows, width, type}, bytes_each, false);
}

Tensor Tape::adapter_weight(double rows, double width) {
  return parameter({rows, width, recipe_.adapters}, bytes_of(recipe_.adapters), true);
}

Tensor Tape::tied_weight(double rows, double width) {
  workload_.tied_parameters = rows * width;
  if (recipe_.split.stages && role() == LayerRole::head) return weight(rows, width);
  return leaf({rows, width, recipe_.weights}, trains_weights());
}

}  // namespace stepsim::workload
