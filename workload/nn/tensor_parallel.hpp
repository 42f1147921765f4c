#pragma once

#include "workload/tape/tape.hpp"

/// The two ends of a stretch in which each GPU works on a part of the features: attention, an MLP,
/// or the vocabulary (megatron/core/tensor_parallel/layers.py).
///
/// Outside, every GPU has all tokens, and the ends all-reduce: the last in forward, and the first
/// in backward. With sequence parallelism each has a part of a block's tokens, and both ends gather
/// one way and reduce-scatter the other.
namespace stepsim::workload {

/// The input of Linears that are cut by columns. Those that share it share its exchange.
Tensor open_split(Tape& tape, const Tensor& x);

/// Megatron saves only its part of such an input, and gathers it again for the weight's gradient.
Tensor gathering_again(Tape& tape, const Tensor& input, const Tensor& output);

/// Sums the partial outputs of a Linear that is cut by rows.
Tensor close_split(Tape& tape, const Tensor& partial);

/// The GPUs that split this layer's tokens outside those stretches.
[[nodiscard]] double token_parts(const Tape& tape);

}  // namespace stepsim::workload
