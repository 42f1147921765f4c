#pragma once

#include "commands/request.hpp"

namespace stepsim::commands {

[[nodiscard]] Answer draw_topology(const Request& request);

}  // namespace stepsim::commands
