#include "commands/simulate.hpp"

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command simulate() {
  const auto options = std::make_shared<commands::SimulateOptions>();
  return about(
      Subject::job,
      {.name = "simulate",
       .help = "Predict a training job's step time and memory",
       .flags = {{"--trace", "FILE", "Write the step's timeline, for ui.perfetto.dev",
                  into(options->trace)}},
       .examples =
           R"(stepsim simulate --model llama-2-7b --gpu 4090 --gpus 2 --lora 16 --seq-len 1024
stepsim simulate examples/llama-13b-two-nodes.yaml
stepsim simulate --model gpt2 --machine dgx-a100 --set training.compile=true --json)"},
      [options](const commands::Request& request) {
        return commands::simulate(request, *options);
      });
}

}  // namespace stepsim::cli
