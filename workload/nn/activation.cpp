#include "workload/nn/activation.hpp"

#include "workload/nn/elementwise.hpp"

namespace stepsim::workload {
namespace {

Tensor saving_input(Tape& tape, std::string_view name, std::string_view backward, const Tensor& x) {
  return tape.derive(tape.pointwise(name, {x}, x), {x}, [&](const Tensor& grad) {
    tape.pass_back(x, tape.pointwise(backward, {grad, x}, x));
  });
}

Tensor relu(Tape& tape, const Tensor& x) {
  const Tensor y = tape.pointwise("relu", {x}, x);
  tape.in_place();
  return tape.derive(y, {x}, [&](const Tensor& grad) {
    tape.pass_back(x, tape.pointwise("threshold_backward", {grad, y}, x));
  });
}

/// 0.5 x (1 + tanh(c (x + 0.044715 x^3)))
Tensor gelu_new(Tape& tape, const Tensor& x) {
  const Tensor half = scale(tape, x);
  const Tensor inner = scale(tape, add(tape, x, scale(tape, pow(tape, x))));
  return mul(tape, half, shift(tape, tanh(tape, inner)));
}

/// 0.5 x (1 + tanh(c x (1 + 0.044715 x x)))
Tensor gelu_fast(Tape& tape, const Tensor& x) {
  const Tensor half = scale(tape, x);
  const Tensor scaled = scale(tape, x);
  const Tensor inner = mul(tape, scaled, shift(tape, mul(tape, scale(tape, x), x)));
  return mul(tape, half, shift(tape, tanh(tape, inner)));
}

Tensor bloom_gelu(Tape& tape, const Tensor& x) {
  const Tensor detached{Shape{x}, x.buffer};
  return tape.derive(gelu_fast(tape, detached), {x}, [&](const Tensor& grad) {
    // The slope takes 18 kernels, a third of them with two tensors to read.
    const Tensor terms = tape.run({.name = "mul", .type = x.type, .count = 12}, {x}, x);
    const Tensor slope = tape.run({.name = "mul", .type = x.type, .count = 6}, {x, terms}, x);
    tape.pass_back(x, tape.pointwise("mul", {slope, grad}, x));
  });
}

}  // namespace

Tensor activate(Tape& tape, Activation activation, const Tensor& x) {
  tape.call_modules(1);
  const bool fused = tape.fusion().pointwise;
  switch (activation) {
    case Activation::identity:
      return x;
    case Activation::relu:
      return relu(tape, x);
    case Activation::tanh:
      return tanh(tape, x);
    case Activation::silu:
      return saving_input(tape, "silu", "silu_backward", x);
    case Activation::gelu:
      break;
    case Activation::relu_squared:
      if (fused) return saving_input(tape, "squared_relu", "squared_relu_backward", x);
      return pow(tape, relu(tape, x));
    case Activation::gelu_new:
      if (fused) break;
      return gelu_new(tape, x);
    case Activation::gelu_fast:
      if (fused) break;
      return gelu_fast(tape, x);
    case Activation::quick_gelu:
      if (fused) break;
      return mul(tape, x, sigmoid(tape, scale(tape, x)));
    case Activation::bloom_gelu:
      if (fused) break;
      return bloom_gelu(tape, x);
  }
  return saving_input(tape, "gelu", "gelu_backward", x);
}

Tensor activate_gated(Tape& tape, Activation activation, const Tensor& gate, const Tensor& up) {
  if (!tape.fusion().pointwise) return mul(tape, activate(tape, activation, gate), up);
  const Tensor y = tape.run({.name = "swiglu", .type = up.type}, {gate, up}, up);
  return tape.derive(y, {gate, up}, [&](const Tensor& grad) {
    const Tensor of_gate =
        tape.run({.name = "swiglu_backward", .type = up.type}, {grad, gate, up}, gate);
    const Tensor of_up = tape.also_writes(up);
    tape.in_place();
    tape.pass_back(gate, of_gate);
    tape.pass_back(up, of_up);
  });
}

Tensor soft_cap(Tape& tape, const Tensor& x) { return scale(tape, tanh(tape, scale(tape, x))); }

}  // namespace stepsim::workload
