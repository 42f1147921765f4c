#pragma once

#include <span>

#include "workload/captured/scope.hpp"

namespace stepsim::workload {

/// `Tape::run` for any number of tensors.
Tensor run_reading(Tape& tape, const Operator& kernel, std::span<const Tensor> reads,
                   const Shape& result);

/// A kernel that does `flops` as a square product would. Without any, only its bytes count.
[[nodiscard]] Operator costed_kernel(std::string_view name, double flops, DType result);

/// Runs the kernels that CUDA has for one call, of forward or of backward, and sets its outputs'
/// storages. Returns the FLOPs of a product.
double run_call(Scope& scope, const captured::Call& call);

/// Gives the operator its recorded backward, less what leads only to tensors that need no
/// gradient under this recipe.
void derive_recorded(Scope& scope, const captured::Operator& recorded);

}  // namespace stepsim::workload
