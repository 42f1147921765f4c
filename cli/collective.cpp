#include "commands/collective.hpp"

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command collective() {
  return about(
      Subject::collective,
      {.name = "collective",
       .help = "Predict the time of one NCCL collective",
       .examples = "stepsim collective --gpu rtx-3090 --gpus 4 --op all_reduce --bytes 1GiB"},
      commands::collective);
}

}  // namespace stepsim::cli
