#pragma once

#include <string>
#include <string_view>

#include "core/comparison.hpp"

// The phrases that the parts of a comparison's text share.

namespace stepsim::report {

/// "1.23", "12.4".
[[nodiscard]] std::string factor_text(double factor);

/// "1.23 (1.07 to 1.78)".
[[nodiscard]] std::string speedup_text(const Option& option);

/// "1–3% faster", "1.6–2.4 times as fast", "7–13 times slower", "from 1% slower to 2% faster".
[[nodiscard]] std::string gain_text(Range<double> speedup);

/// "QLoRA", "LoRA", "full tuning".
[[nodiscard]] std::string_view method_text(Method method);

/// "zero3, 2 x 16, checkpointing, optimizer offload".
[[nodiscard]] std::string tuning_text(const Scenario& scenario);

/// "needs 31.2 GiB on a GPU that has 23.6 GiB", of a job that does not fit.
[[nodiscard]] std::string shortage_text(const Result& result);

[[nodiscard]] std::string capitalized(std::string_view text);

}  // namespace stepsim::report
