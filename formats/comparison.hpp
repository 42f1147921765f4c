#pragma once

#include <span>

#include "core/comparison.hpp"
#include "formats/changes.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// What `compare --json` prints: docs/compare.md. `changes` are those of each option.
[[nodiscard]] Node comparisons_node(const Comparisons& all, std::span<const Changes> changes);

}  // namespace stepsim::formats
