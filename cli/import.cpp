#include "commands/import.hpp"

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command import_job() {
  return about(Subject::job,
               {.name = "import",
                .help = "Print the scenario that a job's own files describe",
                .examples = R"(stepsim import tests/jobs/alpaca/train.sh
stepsim import tests/jobs/llama_factory/sft.yaml --gpus 4 --json)"},
               commands::import_job);
}

}  // namespace stepsim::cli
