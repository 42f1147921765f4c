#pragma once

#include "workload/tape/tape.hpp"

namespace stepsim::workload {

/// Transformers' activations, by the kernels that they launch.
enum class Activation {
  identity,
  relu,
  relu_squared,
  tanh,
  gelu,  ///< Exact or `gelu_pytorch_tanh`: one kernel.
  silu,
  gelu_new,    ///< The tanh formula in Python: eight kernels.
  gelu_fast,   ///< The same with products for the cube: nine.
  quick_gelu,  ///< x * sigmoid(1.702 x): three.
  bloom_gelu,  ///< `gelu_fast` with a hand-written backward that saves only x.
};

Tensor activate(Tape& tape, Activation activation, const Tensor& x);

/// `activate(gate) * up`, as in SwiGLU.
Tensor activate_gated(Tape& tape, Activation activation, const Tensor& gate, const Tensor& up);

/// `cap * tanh(x / cap)`.
Tensor soft_cap(Tape& tape, const Tensor& x);

}  // namespace stepsim::workload
