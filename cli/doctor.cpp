#include <stdexcept>

#include "cli/commands.hpp"

namespace stepsim::cli {

Command doctor() {
  return {.name = "doctor",
          .help = "Check this machine before a job",
          .run = [](const commands::Context&) -> commands::Answer {
            throw std::logic_error("this command is not built yet");
          },
          .examples = "stepsim doctor"};
}

}  // namespace stepsim::cli
