#pragma once

#include "workload/nn/activation.hpp"
#include "workload/tape/tape.hpp"

namespace stepsim::workload {

/// A mixture of gated MLPs. Tokens are taken to spread evenly over the experts of one GPU.
struct Experts {
  double count = 0;
  double per_token = 0;
  double width = 0;
  double shared_width = 0;     ///< Of the MLP that every token goes through; zero for none.
  bool shared_gate = false;    ///< Qwen2 weighs that MLP's output by a sigmoid.
  bool group_routing = false;  ///< DeepSeek picks groups of experts first, from fp32 scores.
};

/// A Python loop over the experts, in which the host waits for each one's tokens; or, where
/// pointwise kernels are fused, one permutation and grouped products.
Tensor mixture_of_experts(Tape& tape, const Experts& experts, Activation activation,
                          const Tensor& x);

}  // namespace stepsim::workload
