#pragma once

#include "cli/options.hpp"

namespace stepsim::cli {

/// Each prints its answer on standard output, or throws InputError.
Status simulate(const Options& options);
Status compare(const Options& options);
Status collective(const Options& options);
Status draw_topology(const Options& options);
Status list(const Options& options);

/// Parses the arguments, and runs the command that they name.
Status run(int count, const char* const* arguments);

}  // namespace stepsim::cli
