#include <stdexcept>

#include "cli/commands.hpp"

namespace stepsim::cli {

Command calibrate() {
  return {.name = "calibrate",
          .help = "Measure this machine, or read other tools' logs",
          .run = [](const commands::Context&) -> commands::Answer {
            throw std::logic_error("this command is not built yet");
          },
          .examples = "stepsim calibrate"};
}

}  // namespace stepsim::cli
