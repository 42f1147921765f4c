#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/comparison.hpp"

namespace stepsim::report {

/// The verdict, its range and its reason: "No: 1–3% faster. LoRA gradients are...". `subject`, such
/// as " for LoRA", goes before the colon.
[[nodiscard]] std::string verdict_text(const Option& option, const Comparison& comparison,
                                       std::string_view subject);

/// What could overturn the verdict: narrow slots, other settings, a real run.
[[nodiscard]] std::vector<std::string> caveats(const Option& option, const Result& baseline);

}  // namespace stepsim::report
