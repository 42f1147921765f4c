#pragma once

#include "workload/tape/tape.hpp"

/// How GPUs that each hold a part of every sequence let its tokens see each other.
namespace stepsim::workload {

/// Ulysses: an all-to-all trades a part of the tokens with all heads for all tokens with a part of
/// the heads, and another trades them back.
Tensor to_all_tokens(Tape& tape, const Tensor& x);
Tensor to_all_heads(Tape& tape, const Tensor& x);

/// All GPUs' keys or values at once, for attention that is not one fused kernel.
Tensor gather_tokens(Tape& tape, const Tensor& x);

/// Ring attention: `bytes` go on to the next GPU beside each of the kernels that follow but the
/// last.
void pass_around_ring(Tape& tape, double bytes);

/// Each turn of the ring adds its part to a running sum of this shape, in fp32.
void merge_turns(Tape& tape, const Tensor& part);

}  // namespace stepsim::workload
