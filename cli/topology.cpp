#include "commands/topology.hpp"

#include "cli/commands.hpp"
#include "cli/request_flags.hpp"

namespace stepsim::cli {

Command topology() {
  return about(Subject::cluster,
               {.name = "topology",
                .help = "Draw a machine and its links",
                .examples = "stepsim topology --gpu rtx-3090 --gpus 4 --nvlink '[[0,1]]'"},
               commands::draw_topology);
}

}  // namespace stepsim::cli
