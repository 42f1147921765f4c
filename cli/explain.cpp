#include "commands/explain.hpp"

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command explain() {
  return about(Subject::job,
               {.name = "explain",
                .help = "Say why a job is slow and what to change, from its files or its log",
                .examples =
                    R"(stepsim explain examples/chatglm/train.sh --gpu rtx-3090 --observed 124.55s
stepsim explain examples/llama-13b-two-nodes.yaml --observed 'nodes=1 1h/run' --observed 12h/run
stepsim explain examples/rwkv/train.log)"},
               commands::explain);
}

}  // namespace stepsim::cli
