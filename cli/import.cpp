#include <stdexcept>

#include "cli/commands.hpp"

namespace stepsim::cli {

Command import_job() {
  return {.name = "import",
          .help = "Print the scenario that a job's own files describe",
          .run = [](const commands::Context&) -> commands::Answer {
            throw std::logic_error("this command is not built yet");
          },
          .examples = "stepsim import"};
}

}  // namespace stepsim::cli
