#include "commands/list.hpp"

#include "cli/commands.hpp"

namespace stepsim::cli {

Command list() {
  const auto options = std::make_shared<commands::ListOptions>();
  return {.name = "list",
          .help = "Show the known GPUs, machines and models, or the keys",
          .flags = {{"TOPIC", "", "gpus, machines, models or keys",
                     [&topic = options->topic](const std::string& typed) { topic = typed; }},
                    {"--markdown", "", "Print the keys as the tables of docs/scenario.md",
                     into(options->markdown)}},
          .run = [options](const commands::Context&) { return commands::list(*options); },
          .examples = "stepsim list gpus"};
}

}  // namespace stepsim::cli
