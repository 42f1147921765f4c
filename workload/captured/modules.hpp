#pragma once

#include "workload/captured/operators.hpp"
#include "workload/captured/scope.hpp"

namespace stepsim::workload {

/// Runs a call whose kernels on CUDA, forward and backward, are other than the CPU's that were
/// recorded. False, having run nothing, for any other call.
bool run_library_call(Scope& scope, const captured::Call& call, Work work);

}  // namespace stepsim::workload
