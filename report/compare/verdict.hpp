#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/comparison.hpp"

namespace stepsim::report {

/// The verdict, its range and its reason: "No: 1–3% faster. LoRA gradients are...". `subject`, such
/// as " with nodes=2", goes before the colon.
[[nodiscard]] std::string verdict_text(const Option& option, const Comparison& comparison,
                                       std::string_view subject);

/// The fastest option that fits, if any does.
[[nodiscard]] const Option& best_of(const Comparison& comparison);

/// One sentence for all methods: "No for QLoRA (0–1% faster); yes for LoRA (...) and ...".
[[nodiscard]] std::string methods_verdict_text(const Comparisons& all);

/// What could overturn the verdict: narrow slots, other settings, a real run.
[[nodiscard]] std::vector<std::string> caveats(const Option& option, const Result& baseline);

}  // namespace stepsim::report
