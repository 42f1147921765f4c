#include "workload/captured/modules.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "workload/captured/kernels.hpp"
#include "workload/nn/attention.hpp"
#include "workload/nn/elementwise.hpp"
#include "workload/nn/product.hpp"

namespace stepsim::workload {
namespace {

/// cuDNN's kernel, between transposes where its tensor cores want channels last.
Tensor cudnn_kernel(Tape& tape, const Operator& kernel, Tensor a, Tensor b, const Shape& result) {
  const Recipe& recipe = tape.recipe();
  if ((kernel.type != DType::half && !recipe.tf32_convolutions) || recipe.channels_last ||
      kernel.kind == OperatorKind::depthwise || tape.fusion().compiled) {
    return tape.run(kernel, {a, b}, result);
  }
  Operator transpose{
      .name = "nchwToNhwc", .kind = OperatorKind::strided, .type = a.type, .dispatched = false};
  a = tape.run(transpose, {a}, a);
  b = tape.run(transpose, {b}, b);
  transpose.name = "nhwcToNchw";
  return tape.run(transpose, {tape.run(kernel, {a, b}, result)}, result);
}

/// In any number of dimensions. A transposed one has the kernels of the usual one, swapped.
void replay_convolution(Scope& scope, const captured::Call& call) {
  Tape& tape = scope.tape();
  const Tensor input = scope.get(call.inputs[0]);
  const Tensor weight = scope.get(call.inputs[1]);
  const Shape output = scope.shape(scope.recorded(call.outputs[0])).as(input.type);
  const bool transposed = scope.argument(call, "transposed", 0) > 0;
  const double groups = std::max(1.0, scope.argument(call, "groups", 1));
  const double filters = scope.size(call.inputs[1], 0) / groups;
  const double channels = scope.size(call.inputs[1], 1);
  const double taps = weight.elements() / (groups * filters);
  const double pixels = (transposed ? input.rows : output.rows) / (groups * filters);
  const double wide_pixels = (transposed ? output.rows : input.rows) / (groups * channels);
  const Flops flops{2 * pixels * weight.elements()};
  const auto kernel = [&](double m, double n, double k) {
    const bool depthwise = groups > 1 && channels == 1;
    return Operator{.name = "convolution",
                    .kind = depthwise ? OperatorKind::depthwise : OperatorKind::convolution,
                    .type = input.type,
                    .m = m,
                    .n = n,
                    .k = k,
                    .batch = groups,
                    .flops = flops};
  };
  const Operator narrowing = kernel(pixels, filters, taps);
  const Operator widening =
      kernel(wide_pixels, channels, filters * taps / channels * pixels / wide_pixels);
  tape.count_model_flops(flops.value());

  Tensor y = cudnn_kernel(tape, transposed ? widening : narrowing, input, weight, output);
  y = tape.derive(y, {input, weight}, [&](const Tensor& grad) {
    if (input.requires_grad()) {
      tape.pass_back(input,
                     cudnn_kernel(tape, transposed ? narrowing : widening, grad, weight, input));
    }
    if (!weight.requires_grad()) return;
    Operator of_taps = kernel(filters, taps, pixels);
    of_taps.dispatched = !input.requires_grad();
    tape.pass_back(weight, cudnn_kernel(tape, of_taps, grad, input, weight));
  });
  scope.set(call.outputs[0], call.inputs.size() > 2 ? add(tape, y, scope.get(call.inputs[2])) : y);
}

/// Queries, keys and values end in heads, positions and a head's size.
void replay_attention(Scope& scope, const captured::Call& call) {
  Tape& tape = scope.tape();
  const auto by_token = [&](int place) {
    const double width = scope.size(place, -3) * scope.size(place, -1);
    return scope.get(place).resized(scope.elements(place) / width, width);
  };
  const Tensor query = by_token(call.inputs[0]);
  Attention attention{.heads = scope.size(call.inputs[0], -3),
                      .key_value_heads = scope.size(call.inputs[2], -3),
                      .causal = scope.argument(call, "causal", 0) > 0,
                      .dropout = scope.argument(call, "dropout", 0),
                      .sequences = query.rows / scope.size(call.inputs[0], -2),
                      .takes_prefix = false};
  if (call.inputs.size() > 3) attention.bias = cast(tape, scope.get(call.inputs[3]), query.type);
  tape.workload().width = std::max(tape.workload().width, query.width);
  scope.set(call.outputs[0],
            attend(tape, attention, query, by_token(call.inputs[1]), by_token(call.inputs[2])));
}

/// Makes the outputs that `first` doesn't stand for, and gives all of them one backward.
template <class Rule>
void derive_all(Scope& scope, const captured::Call& call, const Tensor& first, Rule rule) {
  Tape& tape = scope.tape();
  std::vector<Tensor> outputs{first};
  for (std::size_t i = 1; i < call.outputs.size(); ++i)
    outputs.push_back(tape.also_writes(scope.result(call, call.outputs[i], true)));
  const auto tracked = std::ranges::find_if(
      call.inputs, [&](int input) { return scope.get(input).requires_grad(); });
  if (tracked != call.inputs.end()) {
    outputs[0] = tape.derive(first, {scope.get(*tracked)}, rule);
    // Whichever output is used, its gradient starts this backward.
    for (std::size_t i = 1; i < outputs.size(); ++i) {
      outputs[i] = tape.derive(outputs[i], {outputs[0]}, [&](const Tensor& grad) {
        tape.pass_back(outputs[0].resized(grad.rows, grad.width), grad);
      });
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) scope.set(call.outputs[i], outputs[i]);
}

/// cuDNN multiplies a layer's inputs for all steps at once, and then its state step by step.
void replay_recurrent(Scope& scope, const captured::Call& call) {
  Tape& tape = scope.tape();
  const Tensor input = scope.get(call.inputs[0]);
  const double tokens = input.rows / scope.size(call.inputs[0], -1);
  const double steps = std::max(1.0, scope.argument(call, "steps", 1));
  const double states = scope.argument(call, "states", 1);
  std::vector<Tensor> matrices;
  for (auto place = static_cast<std::size_t>(std::min(states, 2.0)) + 1; place < call.inputs.size();
       ++place) {
    const int weight = call.inputs[place];
    if (scope.recorded(weight).shape.size() == 2)
      matrices.push_back(scope.get(weight).reshaped(scope.size(weight, 1)));
  }
  const auto per_cell =
      static_cast<std::size_t>(std::clamp(scope.argument(call, "matrices", 2), 2.0, 3.0));
  // With `turns` of one, the result is for all tokens.
  const auto multiply = [&](const Tensor& matrix, double turns, double n, double k) {
    const double rows = tokens / turns;
    Operator kernel = gemm(call.name, input.type, rows, n, k);
    kernel.count = turns;
    kernel.dispatched = false;
    const Tensor y =
        tape.run(kernel, {matrix, tape.constant({rows, k, input.type})}, {rows, n, input.type});
    if (turns > 1) {
      tape.run({.name = call.name, .type = input.type, .dispatched = false, .count = turns}, {y, y},
               y);
    }
    return y;
  };

  std::vector<Tensor> saved{input};
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    const Tensor& matrix = matrices[i];
    const bool of_inputs = i % per_cell == 0;
    tape.count_model_flops(2 * tokens * matrix.elements());
    const Tensor gates = multiply(matrix, of_inputs ? 1 : steps, matrix.rows, matrix.width);
    if (of_inputs) {
      saved.push_back(gates);
    } else {
      saved.push_back(tape.run({.name = call.name, .count = 0}, {},
                               {tokens, states * matrix.width, input.type}));
    }
  }
  const Tensor y = tape.pointwise(call.name, {}, scope.result(call, call.outputs[0], true));
  derive_all(scope, call, y, [&](const Tensor& grad) {
    for (std::size_t i = 0; i < matrices.size(); ++i) {
      const Tensor& matrix = matrices[i];
      multiply(matrix, i % per_cell == 0 ? 1 : steps, matrix.width, matrix.rows);
      Operator kernel = gemm(call.name, input.type, matrix.rows, matrix.width, tokens);
      kernel.dispatched = false;
      tape.pass_back(matrix, tape.run(kernel, {saved[i], saved[i + 1]}, matrix));
    }
    for (const int place : call.inputs) {
      const Tensor other = scope.get(place);
      const bool is_matrix = std::ranges::count(matrices, other.buffer, &Tensor::buffer) > 0;
      if (other.requires_grad() && !is_matrix)
        tape.pass_back(other, tape.pointwise(call.name, {grad.resized(0, 0)}, other));
    }
  });
}

/// Moves `bytes`, or where they are negative its own tensors.
Tensor run_fused(Tape& tape, std::string_view name, double flops, double bytes,
                 std::vector<Tensor> reads, const Shape& result) {
  if (bytes >= 0) {
    for (Tensor& tensor : reads) tensor.rows = 0;
    reads.push_back(tape.constant({std::max(0.0, bytes - result.bytes()), 1, DType::int8}));
  }
  return run_reading(tape, costed_kernel(name, flops, result.type), reads, result);
}

/// Its backward reads the inputs again, as a fused kernel's does.
void replay_fused(Scope& scope, const captured::Call& call) {
  Tape& tape = scope.tape();
  std::vector<Tensor> inputs;
  inputs.reserve(call.inputs.size() + 1);
  for (const int input : call.inputs) inputs.push_back(scope.get(input));
  const double flops = scope.argument(call, "flops", 0);
  tape.count_model_flops(flops);
  const Tensor y = run_fused(tape, call.name, flops, scope.argument(call, "bytes", -1), inputs,
                             scope.result(call, call.outputs[0], true));
  derive_all(scope, call, y, [&](const Tensor& grad) {
    std::vector<Tensor> reads = inputs;
    reads.push_back(grad);
    std::vector<std::pair<Tensor, Tensor>> gradients;
    for (const Tensor& input : inputs) {
      if (!input.requires_grad()) continue;
      gradients.emplace_back(
          input, gradients.empty()
                     ? run_fused(tape, call.name, scope.argument(call, "backward_flops", 2 * flops),
                                 scope.argument(call, "backward_bytes", -1), reads, input)
                     : tape.also_writes(input));
    }
    for (const auto& [input, gradient] : gradients) tape.pass_back(input, gradient);
  });
}

}  // namespace

bool run_library_call(Scope& scope, const captured::Call& call, Work work) {
  const auto has = [&](std::size_t inputs) {
    return call.inputs.size() >= inputs && !call.outputs.empty() &&
           scope.elements(call.outputs[0]) > 0 &&
           std::ranges::all_of(std::span{call.inputs}.first(inputs),
                               [&](int input) { return scope.elements(input) > 0; });
  };
  if (work == Work::convolution && has(2)) {
    replay_convolution(scope, call);
  } else if (work == Work::attention && has(3)) {
    replay_attention(scope, call);
  } else if (work == Work::recurrent && has(1)) {
    replay_recurrent(scope, call);
  } else if (work == Work::fused && has(0)) {
    replay_fused(scope, call);
  } else if (work == Work::dropout && has(1)) {
    scope.set(call.outputs[0], dropout(scope.tape(), scope.get(call.inputs[0]), 1));
  } else if (work == Work::cast && has(1)) {
    const DType type = scope.shape(scope.recorded(call.outputs[0])).type;
    Tensor source = scope.get(call.inputs[0]);
    if (!is_float(scope.recorded(call.outputs[0]).type)) source.gradient = none;
    // A cast to the type that a tensor has is the tensor itself.
    const Tensor whole = scope.whole(call.inputs[0]);
    scope.set(call.outputs[0], source.type == type ? whole : cast(scope.tape(), source, type));
  } else {
    return false;
  }
  return true;
}

}  // namespace stepsim::workload
