#pragma once

#include "commands/request.hpp"

namespace stepsim::commands {

[[nodiscard]] Answer collective(const Request& request);

}  // namespace stepsim::commands
