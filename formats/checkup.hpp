#pragma once

#include "core/checkup.hpp"
#include "formats/node.hpp"

namespace stepsim::formats {

[[nodiscard]] Node checkup_node(Checkup checkup);

}  // namespace stepsim::formats
