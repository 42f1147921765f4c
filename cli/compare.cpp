#include "commands/compare.hpp"

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command compare() {
  const auto options = std::make_shared<commands::CompareOptions>();
  return about(
      Subject::job,
      {.name = "compare",
       .help = "Say what a change of hardware or settings would gain",
       .flags = {{"--with", "CHANGES", "One option, as 'KEY=VALUE KEY=VALUE'; may be repeated",
                  into(options->alternatives)}},
       .examples =
           R"(stepsim compare --model gpt2 --gpu 3090 --gpus 2 --observed 0.15s --with cluster.nvlink=pairs)"},
      [options](const commands::Request& request) { return commands::compare(request, *options); });
}

}  // namespace stepsim::cli
