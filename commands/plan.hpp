#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/request.hpp"

namespace stepsim::commands {

struct PlanOptions {
  std::vector<std::string> keep;  ///< Keys of a job's own files that the search leaves alone.
  bool exhaustive = false;
  std::optional<std::string> emit;    ///< A folder for the best plan's files.
  std::optional<std::string> script;  ///< The training script that they launch.
  bool force = false;
};

[[nodiscard]] Answer plan(const Request& request, const PlanOptions& options);

}  // namespace stepsim::commands
