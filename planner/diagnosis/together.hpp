#pragma once

#include <optional>

#include "core/diagnosis.hpp"
#include "planner/diagnosis/subject.hpp"

namespace stepsim::planner::diagnosis {

/// Gains do not multiply: two fixes may remove the same wait, or want the same memory. So this
/// makes the best fix without a price, looks at the changed job anew, and goes on while one is
/// worthwhile. Nothing where there was only one to make.
[[nodiscard]] std::optional<CombinedFix> together(const Subject& job);

}  // namespace stepsim::planner::diagnosis
