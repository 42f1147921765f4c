#pragma once

#include <span>
#include <string>
#include <string_view>

namespace stepsim {

/// The letters to add, drop or replace, letter case aside.
[[nodiscard]] std::size_t edit_distance(std::string_view a, std::string_view b);

/// The candidate that takes the fewest edits to reach from `typed`, letter case aside.
/// Empty where none is near enough to be a slip.
[[nodiscard]] std::string nearest_spelling(std::string_view typed,
                                           std::span<const std::string_view> candidates);

}  // namespace stepsim
