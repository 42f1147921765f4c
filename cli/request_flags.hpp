#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "commands/request.hpp"

namespace stepsim::cli {

/// What a command's scenario describes.
enum class Subject { cluster, collective, job };

/// Gives `command` the flags that state a scenario, after its own, and has it run `work` on them.
[[nodiscard]] Command about(Subject subject, Command command,
                            std::function<commands::Answer(const commands::Request&)> work);

}  // namespace stepsim::cli
