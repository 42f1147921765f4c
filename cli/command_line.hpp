#pragma once

#include <span>

#include "cli/command.hpp"

namespace stepsim::cli {

struct Call {
  const Command* command = nullptr;  ///< Null where help or the version was printed instead.
  bool json = false;
  commands::Context context;
  commands::Status status = commands::Status::answered;  ///< Without a command.
};

/// Hands the arguments to the flags of the command that they name. Throws InputError.
[[nodiscard]] Call parse(std::span<const Command> commands, int count,
                         const char* const* arguments);

}  // namespace stepsim::cli
