#pragma once

#include "cli/command.hpp"

namespace stepsim::cli {

/// Gives `command` the flag --html, which writes its answer's page before anything is printed.
[[nodiscard]] Command with_html(Command command);

}  // namespace stepsim::cli
