#pragma once

#include <functional>
#include <optional>

#include "core/units.hpp"

namespace stepsim::planner::diagnosis {

/// The positive value within `bounds` at which a monotone `ratio` is 1, to three digits. Nothing
/// where it is not reached, or where `ratio` gives nothing.
[[nodiscard]] std::optional<double> value_where_one(
    Range<double> bounds, const std::function<std::optional<double>(double)>& ratio);

}  // namespace stepsim::planner::diagnosis
