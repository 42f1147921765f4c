#pragma once

#include "commands/request.hpp"

namespace stepsim::commands {

/// Logs may stand among the request's files and observations, with a job or without one.
[[nodiscard]] Answer explain(const Request& request);

}  // namespace stepsim::commands
