#pragma once

#include <string>
#include <string_view>

#include "core/sweep.hpp"

namespace stepsim::formats {

/// "KEY=A..B" or "KEY=A,B,C". A list keeps its order, and a range rises through the values that are
/// usual for its key: the speeds that networks are sold at, doubled counts and sizes, PCIe slots.
/// `origin` names the flag, for messages.
[[nodiscard]] Sweep parse_sweep(std::string_view text, const std::string& origin);

}  // namespace stepsim::formats
