#include "cli/commands.hpp"
#include "cli/scenarios.hpp"
#include "formats/results.hpp"
#include "report/answers.hpp"
#include "topology/drawing.hpp"
#include "topology/machine.hpp"

namespace stepsim::cli {
namespace {

struct Drawn {
  Cluster cluster;
  std::string drawing;
  std::vector<std::string> notes;
};

Drawn draw(const formats::ScenarioDocument& document, const LinkParameters& links) {
  Drawn drawn{.cluster = document.cluster(), .notes = document.notes()};
  locating_errors(document, [&] {
    topology::complete(drawn.cluster, drawn.notes);
    drawn.drawing = topology::draw(topology::Machine(drawn.cluster, links));
  });
  return drawn;
}

}  // namespace

Status draw_topology(const Options& options) {
  const LinkParameters links = knowledge(options).parameters.links;
  const auto json = [&](const formats::ScenarioDocument& document) {
    const Drawn drawn = draw(document, links);
    return formats::topology_node(drawn.cluster, drawn.drawing, drawn.notes);
  };
  const auto text = [&](const formats::ScenarioDocument& document) {
    const Drawn drawn = draw(document, links);
    return report::topology_text(drawn.cluster, drawn.drawing, drawn.notes, options.colour);
  };
  return answer_each(read_input(options), options, {json, text});
}

}  // namespace stepsim::cli
