#pragma once

#include "core/doubts.hpp"

namespace stepsim::formats {

/// data/doubts.json as built into the program, with its widths multiplied into the spreads.
[[nodiscard]] Doubts built_in_doubts();

}  // namespace stepsim::formats
