#pragma once

#include <string_view>

#include "workload/tape/tape.hpp"

namespace stepsim::workload {

enum class Norm {
  layer,             ///< nn.LayerNorm
  layer_unweighted,  ///< With `elementwise_affine=False`.
  rms,               ///< Llama's: normalises in fp32, casts back, then applies the weight.
  gemma_rms,         ///< Applies 1 + weight in fp32, then casts back.
  t5_rms,            ///< Only the variance comes from an fp32 copy.
};

/// A module that normalises each row of `x`.
Tensor norm(Tape& tape, Norm kind, std::string_view name, const Tensor& x);

/// nn.BatchNorm2d in training, as cuDNN runs it.
Tensor batch_norm(Tape& tape, std::string_view name, const Tensor& x);

}  // namespace stepsim::workload
