#include "workload/captured/captured.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/words.hpp"
#include "workload/captured/layer.hpp"
#include "workload/captured/operators.hpp"
#include "workload/captured/scope.hpp"

namespace stepsim::workload {
namespace {

void refuse_what_is_not_recorded(const Recipe& recipe) {
  const Split& split = recipe.split;
  if (split.cuts_layers()) {
    throw InputError(split.tensor > 1    ? "training.tensor_parallel"
                     : split.context > 1 ? "training.context_parallel"
                                         : "training.expert_parallel",
                     "a captured model does not say how its layers would be cut among GPUs",
                     "use fsdp, zero3 or pipeline_parallel, which keep each block whole");
  }
  if (recipe.peft == PeftMethod::prefix) {
    throw InputError("training.peft.method", "a prefix cannot be added to a captured model",
                     "wrap the module with peft, and capture that");
  }
}

void note_recording(const CapturedModel& model, const Recipe& recipe,
                    std::vector<std::string>& notes) {
  notes.insert(notes.end(), model.notes.begin(), model.notes.end());
  if (const std::vector<std::string> unknown = unknown_operators(model); !unknown.empty()) {
    notes.push_back(fmt::format(
        "Unknown operators are costed by the bytes that they read and write, which is too little "
        "if they compute much: {}. The costs argument of stepsim.capture gives them FLOPs.",
        joined(unknown, ", ")));
  }
  const Fusion& fusion = recipe.fusion;
  if (fusion.norm || fusion.loss || fusion.pointwise || fusion.projections) {
    notes.emplace_back(
        "A captured model runs the operators that were recorded, so fused norms, losses and "
        "activations count only if the module had them.");
  }
  const bool has_blocks = std::ranges::any_of(model.layers, &captured::Layer::is_block);
  if (!has_blocks && recipe.checkpointed_share > 0) {
    notes.emplace_back(
        "checkpointing has no effect, as this model has no repeated submodules. The blocks "
        "argument of stepsim.capture names the classes to checkpoint.");
  }
}

/// The weights of earlier layers that the last one uses again.
double tied_to_head(const CapturedModel& model) {
  const captured::Layer& head = model.layers.back();
  double parameters = 0;
  for (const captured::Weight& weight : head.weights) {
    if (!weight.tied) continue;
    double elements = 1;
    for (const captured::Amount& size : head.tensors[weight.tensor].shape) elements *= size[0];
    parameters += elements;
  }
  return parameters;
}

}  // namespace

ModelInputs captured_inputs(const CapturedModel& model) {
  ModelInputs inputs{
      .modality = model.seq_len > 0 ? Modality::text : Modality::image,
      .max_seq_len = model.seq_len,
      .image_size = model.image_size,
      .has_attention = false,
      .has_checkpointing = std::ranges::any_of(model.layers, &captured::Layer::is_block),
      .recorded = true};
  for (const captured::Layer& layer : model.layers) {
    for (const captured::Operator& each : layer.operators) {
      const Work work = each.forward ? traits_of(*each.forward).work : Work::unknown;
      inputs.has_attention |= work == Work::attention;
      inputs.has_convolutions |= work == Work::convolution;
    }
  }
  return inputs;
}

Workload build_captured(const CapturedModel& model, const Recipe& recipe,
                        std::vector<std::string>& notes) {
  refuse_what_is_not_recorded(recipe);
  Tape tape{recipe};
  LentTensors lent;
  Tensor x;
  for (const captured::Layer& layer : model.layers) {
    const auto forward = [&](const Tensor& input) {
      return replay_layer(tape, model, layer, input, lent);
    };
    const LayerRole role = &layer == &model.layers.back() ? LayerRole::head : LayerRole::stem;
    x = layer.is_block ? tape.blocks(layer.name, layer.repeat, x, forward)
                       : tape.layer(layer.name, role, x, forward);
  }
  tape.lora_targets().check(notes);

  Workload& workload = tape.workload();
  if (workload.size.trainable_parameters == 0) {
    throw InputError("model", "none of this model's weights is trained",
                     "capture it with requires_grad set on those that are");
  }
  workload.tied_parameters = tied_to_head(model);
  if (recipe.split.stages) {  // The last stage's copy is no part of the model's size.
    workload.size.parameters -= workload.tied_parameters;
    if (recipe.peft == PeftMethod::none) {
      workload.size.trainable_parameters =
          std::min(workload.size.trainable_parameters, workload.size.parameters);
    }
  }
  const Scope sizes(tape, model, model.layers.front());
  for (const captured::Tensor& input : model.inputs)
    workload.input += Bytes{sizes.shape(input).bytes()};
  note_recording(model, recipe, notes);
  return std::move(workload);
}

std::vector<std::string> unknown_operators(const CapturedModel& model) {
  std::set<std::string> names;
  const auto look_at = [&](const captured::Call& call) {
    if (traits_of(call).work == Work::unknown) names.insert(call.name);
  };
  for (const captured::Layer& layer : model.layers) {
    for (const captured::Operator& each : layer.operators) {
      if (each.forward) look_at(*each.forward);
      // A convolution's is recorded, and not used.
      if (each.forward && traits_of(*each.forward).work == Work::convolution) continue;
      for (const captured::Call& call : each.backward) look_at(call);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace stepsim::workload
