#include "commands/topology.hpp"

#include "formats/results.hpp"
#include "report/answers.hpp"
#include "sim/measured/calibration.hpp"
#include "topology/drawing.hpp"
#include "topology/machine.hpp"

namespace stepsim::commands {

Answer draw_topology(const Request& request) {
  const LinkParameters links = knowledge(request).parameters.links;
  return answer_each(read_input(request), request, [&](const formats::ScenarioDocument& document) {
    Cluster cluster = document.cluster();
    std::vector<std::string> notes = document.notes();
    const std::string drawing = locating_errors(document, [&] {
      topology::complete(cluster, notes);
      return topology::draw(topology::Machine(cluster, sim::calibrated_links(cluster, links)));
    });
    return Answer{[=] { return formats::topology_node(cluster, drawing, notes); },
                  [=](report::Colour colour) {
                    return report::topology_text(cluster, drawing, notes, colour);
                  }};
  });
}

}  // namespace stepsim::commands
