#pragma once

#include "commands/request.hpp"

namespace stepsim::commands {

/// The scenario that a job's own files describe, with the request's changes, and what it lacks.
[[nodiscard]] Answer import_job(const Request& request);

}  // namespace stepsim::commands
