#pragma once

#include "cli/command.hpp"

namespace stepsim::cli {

// Each is in a file of its name, and declares its flags.
Command simulate();
Command compare();
Command plan();
Command explain();
Command import_job();
Command calibrate();
Command doctor();
Command collective();
Command topology();
Command list();

}  // namespace stepsim::cli
