#include "workload/nn/loss.hpp"

#include <algorithm>
#include <cmath>

#include "workload/nn/elementwise.hpp"
#include "workload/nn/exchange.hpp"
#include "workload/nn/product.hpp"
#include "workload/nn/tensor_parallel.hpp"

namespace stepsim::workload {
namespace {

constexpr Shape one_number{1, 1, DType::fp32};

void cross_entropy(Tape& tape, const Tensor& logits) {
  const Tensor logs = tape.reduce("_log_softmax", {logits}, logits);
  const Tensor tracked = tape.derive(logs, {logits}, [&](const Tensor& grad) {
    tape.pass_back(logits, tape.reduce("_log_softmax_backward_data", {grad, logs}, logits));
  });
  const Tensor loss = tape.reduce("nll_loss_forward", {logs.resized(logs.rows, 1)}, one_number);
  tape.lend(tape.derive(loss, {tracked}, [&](const Tensor& grad) {
    tape.pass_back(tracked, tape.pointwise("nll_loss_backward", {grad.resized(0, 0)}, logs));
  }));
}

/// One pass over the logits each way. Hand-written kernels overwrite them with their gradient.
void fused_cross_entropy(Tape& tape, const Tensor& logits, bool in_place) {
  const Tensor losses = tape.reduce("cross_entropy", {logits}, {logits.rows, 1, DType::fp32});
  tape.lend(tape.derive(tape.reduce("sum", {losses}, one_number), {logits}, [&](const Tensor&) {
    const Tensor of_logits = tape.reduce("cross_entropy_backward", {logits, losses}, logits);
    if (in_place) tape.in_place();
    tape.pass_back(logits, of_logits);
  }));
}

/// Megatron's vocab_parallel_cross_entropy turns one fp32 copy into probabilities, and then into
/// their gradient.
void in_place_cross_entropy(Tape& tape, const Tensor& logits) {
  const Shape rows{logits.rows, 1, DType::fp32};
  const auto update = [&](std::string_view name, const Tensor& x) {
    const Tensor result = tape.pointwise(name, {x}, x);
    tape.in_place();
    return result;
  };
  tape.reduce("max", {logits}, rows);
  const Tensor powers = update("exp_", update("sub_", logits));
  const Tensor sums = tape.reduce("sum", {powers}, rows);
  const Tensor probabilities = update("div_", powers);
  tape.lend(tape.derive(tape.reduce("mean", {sums}, one_number), {logits}, [&](const Tensor&) {
    tape.pass_back(logits, update("mul_", probabilities));
  }));
}

/// Liger's: a chunk's logits take about as much memory as the head's whole input.
void chunked_loss(Tape& tape, Linear output, Tensor x) {
  tape.begin_module(output.name);
  if (const double parts = tape.recipe().split.tensor; parts > 1) {
    output.width /= parts;
    x = open_split(tape, x);
  }
  tape.count_model_flops(2 * x.elements() * output.width);
  const Tensor weight = autocast_down(tape, output.tied ? tape.tied_weight(output.width, x.width)
                                                        : tape.weight(output.width, x.width));
  const Tensor bias = output.bias ? autocast_down(tape, tape.weight(1, output.width)) : Tensor{};
  const Tensor input = cast(tape, x, weight.type);
  tape.hold(input);

  const double least_rows = std::ceil(x.rows / std::ceil(output.width / x.width));
  const double chunks = std::ceil(x.rows / std::exp2(std::ceil(std::log2(least_rows))));
  const Tensor chunk =
      tape.derive(input.resized(x.rows / chunks, x.width), {input}, [&](const Tensor& grad) {
        tape.pass_back(input, tape.pointwise("mul", {grad.resized(x.rows, x.width)}, input));
      });
  tape.set_loop({.turns = chunks, .saves_each = false});
  fused_cross_entropy(tape, product(tape, chunk, weight, bias), true);
  tape.set_loop({});
}

/// The caller gets the logits, but their gradient comes from the loss alone.
Tensor returned(const Tensor& logits) { return {Shape{logits}, logits.buffer}; }

}  // namespace

Tensor classification_loss(Tape& tape, const Tensor& logits) {
  cross_entropy(tape, autocast_up(tape, logits));
  return returned(logits);
}

Tensor vocabulary_loss(Tape& tape, const VocabularyHead& head, const Tensor& x) {
  const Fusion& fusion = tape.fusion();
  Linear output = head.output;
  output.exempt = true;
  output.cut = Cut::vocabulary;
  // Each token's largest logit, the sum of their powers, and the label's logit.
  if (tape.recipe().split.tensor > 1)
    transfer(tape, {{CollectiveOp::all_reduce, Axis::tensor}, x.rows * bytes_of(DType::fp32), 3});
  const bool adapted = !tape.frozen() && tape.lora_targets().picks(output.name, {}, false);
  if (fusion.chunked_head && !adapted) {
    chunked_loss(tape, output, x);
    return {};
  }

  Tensor logits = linear(tape, output, x);
  if (fusion.loss || fusion.chunked_head || fusion.compiled) {
    fused_cross_entropy(tape, logits, fusion.loss || fusion.chunked_head);
    return {};  // The logits are among what is kept.
  }
  if (head.soft_capped) logits = soft_cap(tape, logits);
  if (fusion.in_place_loss) {
    in_place_cross_entropy(tape, cast(tape, logits, DType::fp32));
    return {};
  }
  if (!head.causal) return classification_loss(tape, logits);

  const Tensor labels = tape.constant({x.rows, 1, DType::int64});
  tape.strided("clone", {tape.strided("constant_pad_nd", {labels}, labels)}, labels);
  cross_entropy(tape, cast(tape, logits, DType::fp32));
  return returned(logits);
}

}  // namespace stepsim::workload
