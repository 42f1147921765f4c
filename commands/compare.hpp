#pragma once

#include <string>
#include <vector>

#include "commands/request.hpp"

namespace stepsim::commands {

struct CompareOptions {
  std::vector<std::string> alternatives;  ///< Each as "KEY=VALUE KEY=VALUE".
};

[[nodiscard]] Answer compare(const Request& request, const CompareOptions& options);

}  // namespace stepsim::commands
