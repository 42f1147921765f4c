#include "commands/doctor.hpp"

#include <memory>

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command doctor() {
  const auto options = std::make_shared<commands::DoctorOptions>();
  return about(
      Subject::job,
      {.name = "doctor",
       .help = "Check this machine before a job, and against that job's needs",
       .flags = {{"--strict", "", "Exit with status 3 if there is a finding",
                  into(options->strict)},
                 {"--wait", "TIME", "How long to wait for NVIDIA's driver (default 1.5s)",
                  into(options->wait)},
                 {"--save", "DIR", "Copy what was read to a new folder, for a bug report",
                  into(options->save)},
                 {"--root", "DIR", "Check such a folder in place of this machine",
                  into(options->root)}},
       .examples = "stepsim doctor\n"
                   "stepsim doctor --model llama-3-8b --lora --seq-len 2048 --set data.workers=4"},
      [options](const commands::Request& request) { return commands::doctor(request, *options); });
}

}  // namespace stepsim::cli
