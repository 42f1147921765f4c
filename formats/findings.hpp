#pragma once

#include <span>

#include "core/finding.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// Dotted keys with their new values, as `compare` has them under `changes`.
[[nodiscard]] Node key_changes_node(std::span<const KeyChange> changes);

/// The list under `findings`. Every entry has every key: null or empty where it does not apply.
[[nodiscard]] Node findings_node(std::span<const Finding> findings);

}  // namespace stepsim::formats
