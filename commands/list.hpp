#pragma once

#include <string>

#include "commands/answer.hpp"

namespace stepsim::commands {

struct ListOptions {
  std::string topic;  ///< Empty: all catalogs.
  bool markdown = false;
};

[[nodiscard]] Answer list(const ListOptions& options);

}  // namespace stepsim::commands
