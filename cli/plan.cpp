#include <stdexcept>

#include "cli/commands.hpp"

namespace stepsim::cli {

Command plan() {
  return {.name = "plan",
          .help = "Find the best way to run a job",
          .run = [](const commands::Context&) -> commands::Answer {
            throw std::logic_error("this command is not built yet");
          },
          .examples = "stepsim plan"};
}

}  // namespace stepsim::cli
