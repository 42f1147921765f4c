#pragma once

#include <string>

#include "core/plan.hpp"

namespace stepsim::formats {

/// A Bash script that starts `program` on one node with the plan's GPUs and settings, and hands its
/// own arguments on. It finds the other files beside itself.
[[nodiscard]] std::string launch_script(const Plan& plan, const std::string& program,
                                        const std::string& model);

/// A batch script that runs the launch script in `folder` on each node.
[[nodiscard]] std::string slurm_script(const Plan& plan, const std::string& folder);

}  // namespace stepsim::formats
