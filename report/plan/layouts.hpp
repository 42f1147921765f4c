#pragma once

#include <string>
#include <string_view>

#include "core/plan.hpp"

// A plan's framework and degrees in words.

namespace stepsim::report {

/// "Megatron", "the Trainer".
[[nodiscard]] std::string_view framework_text(const Plan& plan);

/// "tensor 8 x pipeline 4 x data 16", of a plan that splits its model.
[[nodiscard]] std::string layout_text(const Plan& plan);

/// "4 stages under 1f1b, interleaved in 5 chunks each". Empty without a pipeline.
[[nodiscard]] std::string stages_text(const Training& training);

/// How each layer is split. Empty where it is not.
[[nodiscard]] std::string layers_text(const Training& training);

/// Why the plan's framework is not the usual one, or what another would give. May be empty.
[[nodiscard]] std::string framework_remark(const Planning& planning);

}  // namespace stepsim::report
