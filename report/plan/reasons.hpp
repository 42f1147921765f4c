#pragma once

#include <string>

#include "core/plan.hpp"

namespace stepsim::report {

/// Words why each plan wins or loses, what stands in the way, and the notes of the answer.
void add_reasons(Planning& planning);

/// "zero2 with optimizer offload", "zero1 with tensor 8 x data 4"
[[nodiscard]] std::string strategy_text(const Plan& plan);

/// "zero2, micro-batch 4 x 8 accumulation steps, checkpointing"
[[nodiscard]] std::string settings_text(const Plan& plan);

/// "8 x rtx-4090", "2 x rtx-3090 of \"box\""
[[nodiscard]] std::string hardware_text(const Plan& plan);

/// "3.2 h, costing 41.20", or samples a second where the run's length is not known.
[[nodiscard]] std::string outcome_text(const Plan& plan);

/// How much faster a ratio above 1 is: "12%", "2.3x".
[[nodiscard]] std::string ratio_text(double ratio);

}  // namespace stepsim::report
