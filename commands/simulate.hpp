#pragma once

#include <optional>
#include <string>

#include "commands/request.hpp"

namespace stepsim::commands {

struct SimulateOptions {
  std::optional<std::string> trace;  ///< The file for the timeline.
};

[[nodiscard]] Answer simulate(const Request& request, const SimulateOptions& options);

}  // namespace stepsim::commands
