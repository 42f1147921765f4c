#pragma once

#include "core/diagnosis.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

/// What `explain --json` prints: docs/explain.md.
[[nodiscard]] Node diagnosis_node(const Diagnosis& diagnosis);

}  // namespace stepsim::formats
