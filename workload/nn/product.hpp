#pragma once

#include <string_view>

#include "workload/tape/tape.hpp"

/// The ways to compute `x @ weight.T + bias`. A weight has a row for each output feature.
namespace stepsim::workload {

[[nodiscard]] inline Operator gemm(std::string_view name, DType type, double m, double n, double k,
                                   double batch = 1) {
  return {.name = name,
          .kind = OperatorKind::gemm,
          .type = type,
          .m = m,
          .n = n,
          .k = k,
          .batch = batch,
          .flops = Flops{2 * batch * m * n * k}};
}

/// F.linear, autocast included. Where the input, or with `by_rows` the output's gradient, is
/// still arriving from `parts` GPUs, this GPU's part of it is multiplied first.
Tensor product(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias = {},
               double parts = 1, bool by_rows = false);

/// All three products in fp8: Transformer Engine's where fused, else torchao's. The input, or
/// with `by_rows` the output's gradient, is cast while it is still in `parts` on as many GPUs.
Tensor fp8_product(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   double parts, bool by_rows);

/// With a frozen weight in 4 or 8 bits, as bitsandbytes runs it. It saves nothing.
Tensor quantized_product(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias);

/// Of one weight, scales included.
[[nodiscard]] double stored_bytes(Quantization quantization, double input_width);

}  // namespace stepsim::workload
