#pragma once

#include <string>
#include <vector>

#include "core/captured_model.hpp"
#include "workload/model.hpp"

/// A recorded nn.Module as a family. Its forward is replayed on the tape at the recipe's batch and
/// precision, each operator with the backward that autograd ran for it, so that what is saved,
/// recomputed and fused follows as for any other model. Only the batch dimension can change.
namespace stepsim::workload {

[[nodiscard]] ModelInputs captured_inputs(const CapturedModel& model);

/// As `build`.
[[nodiscard]] Workload build_captured(const CapturedModel& model, const Recipe& recipe,
                                      std::vector<std::string>& notes);

/// Those that are costed by their bytes alone, in alphabetical order.
[[nodiscard]] std::vector<std::string> unknown_operators(const CapturedModel& model);

}  // namespace stepsim::workload
