#pragma once

#include <optional>
#include <string>

#include "core/progress.hpp"

namespace stepsim::commands {

/// What every command is given.
struct Context {
  std::optional<std::string> constants;  ///< A copy of data/constants/.
  Progress progress = no_progress;
};

}  // namespace stepsim::commands
