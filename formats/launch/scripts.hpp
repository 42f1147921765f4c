#pragma once

#include <string>
#include <string_view>

#include "core/plan.hpp"

namespace stepsim::formats {

/// Stands for the launch script's own folder.
inline constexpr std::string_view here = "$HERE";

/// The lines of a launch script that depend on the framework.
struct Launch {
  std::string exports;
  std::string settings;  ///< Arrays of flags, or comments.
  std::string command;   ///< What the launcher starts.
};

/// For the Trainer, and for a training loop of the user's own.
[[nodiscard]] Launch script_launch(const Plan& plan, const std::string& program,
                                   const std::string& model);

/// A Bash script that starts the job on one node with the plan's GPUs, and hands its own arguments
/// on. It finds the other files beside itself.
[[nodiscard]] std::string launch_script(const Plan& plan, const Launch& launch);

/// In quotes where Bash needs them.
[[nodiscard]] std::string shell_word(std::string_view text);

/// A batch script that runs the launch script in `folder` on each node.
[[nodiscard]] std::string slurm_script(const Plan& plan, const std::string& folder);

}  // namespace stepsim::formats
