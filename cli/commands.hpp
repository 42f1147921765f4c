#pragma once

#include "cli/command.hpp"

namespace stepsim::cli {

// Each is in a file of its name, and declares its flags.
Command simulate();
Command compare();
Command collective();
Command topology();
Command list();

}  // namespace stepsim::cli
