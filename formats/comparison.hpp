#pragma once

#include <span>

#include "core/comparison.hpp"
#include "formats/changes.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

[[nodiscard]] Node comparison_node(const Comparison& comparison, std::span<const Changes> changes);

}  // namespace stepsim::formats
