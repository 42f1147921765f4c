#include <stdexcept>

#include "cli/commands.hpp"

namespace stepsim::cli {

Command explain() {
  return {.name = "explain",
          .help = "Say why a job is slow, and what to change",
          .run = [](const commands::Context&) -> commands::Answer {
            throw std::logic_error("this command is not built yet");
          },
          .examples = "stepsim explain"};
}

}  // namespace stepsim::cli
