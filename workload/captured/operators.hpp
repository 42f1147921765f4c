#pragma once

#include <string_view>

#include "core/captured_model.hpp"

namespace stepsim::workload {

/// How one of PyTorch's operators runs on CUDA.
enum class Work : char {
  unknown,  ///< Taken to read its inputs and write its outputs once.
  pointwise,
  strided,
  reduction,
  batch_norm,
  product,     ///< Of its first two inputs.
  product_to,  ///< Of its second and third, added to its first.
  allocation,  ///< No kernel.
  fill,        ///< Reads nothing.
  cast,
  gather,   ///< Reads as much of its first input as it writes.
  scatter,  ///< Writes as much of its first input as its last is large.
  bag,      ///< Sums rows of a table.
  table_backward,
  softmax_backward,
  norm_backward,
  shape_backward,  ///< Its second input gives only a shape.
  loss_backward,   ///< Writes all of its output, and reads next to nothing.
  slice_backward,
  pick,  ///< Reads one element of each row.

  // These have a backward of their own, whatever was recorded.
  convolution,
  attention,
  dropout,
  recurrent,
  fused,  ///< One kernel each way: a norm, or an operator that the user gave a cost.
};

enum class Autocast : char { leaves, down, up };

struct OperatorTraits {
  Work work = Work::unknown;
  Autocast autocast = Autocast::leaves;  ///< As ATen/autocast_mode.h lists them for CUDA.
  bool waits = false;                    ///< The host needs its result, or its result's size.
  bool keeps_type = false;               ///< Of its first input, where others promote.
};

[[nodiscard]] OperatorTraits traits_of(const captured::Call& call);

}  // namespace stepsim::workload
