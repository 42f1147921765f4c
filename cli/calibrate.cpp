#include "commands/calibrate.hpp"

#include <memory>

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command calibrate() {
  const auto options = std::make_shared<commands::CalibrateOptions>();
  Command command = about(
      Subject::cluster,
      {.name = "calibrate",
       .help = "Measure this machine, or read other tools' logs",
       .flags = {{"--output", "FILE", "Write the profile, for --machine; --from extends one",
                  into(options->profile.output)},
                 {"--from", "LOG...",
                  "Read the output of nvidia-smi, nccl-tests and others instead",
                  into(options->profile.logs)},
                 {"--quick", "", "Take 20 seconds, not two minutes", into(options->quick)},
                 {"--build-probes", "", "First build the GPU probes, fetching CUDA if need be",
                  into(options->build_probes)},
                 {"--host-only", "", "Leave the GPUs alone", into(options->host_only)},
                 {"--disk", "FOLDER", "Time the disk of this folder too", into(options->disk)},
                 {"--probes", "PROGRAM", "Use this stepsim-probes", into(options->probes)},
                 {"--rendezvous", "HOST[:PORT]", "Where rank 0 is, if the launcher does not say",
                  into(options->rendezvous)},
                 {"--wait", "TIME", "How long ranks wait for each other; default 2min",
                  into(options->wait)}},
       .examples = R"(stepsim calibrate --quick --host-only)"},
      [options](const commands::Request& request) {
        options->profile.changes = request.changes;
        return commands::calibrate(request, *options);
      });
  // The machine is this one, or that of the logs.
  std::erase_if(command.flags,
                [](const Flag& flag) { return flag.name == "FILE" || flag.name == "--machine"; });
  return command;
}

}  // namespace stepsim::cli
