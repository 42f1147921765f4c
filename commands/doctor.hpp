#pragma once

#include <optional>
#include <string>

#include "commands/request.hpp"

namespace stepsim::commands {

struct DoctorOptions {
  bool strict = false;              ///< A finding gives Status::found_fault.
  std::optional<std::string> root;  ///< A saved tree, to check in place of this machine.
  std::optional<std::string> save;  ///< A new folder for such a tree.
  std::optional<std::string> wait;  ///< For NVIDIA's driver: "30s".
};

/// Checks this machine, and if the request states a job, against what that needs.
[[nodiscard]] Answer doctor(const Request& request, const DoctorOptions& options);

}  // namespace stepsim::commands
