#include "commands/collective.hpp"

#include "formats/results.hpp"
#include "report/answers.hpp"
#include "sim/collectives/communicator.hpp"

namespace stepsim::commands {

Answer collective(const Request& request) {
  const LinkParameters links = knowledge(request).parameters.links;
  return answer_each(read_input(request), request, [&](const formats::ScenarioDocument& document) {
    const CollectiveScenario scenario = document.collective();
    CollectiveResult result =
        locating_errors(document, [&] { return sim::simulate_collective(scenario, links); });
    add_notes(document, result.notes);
    return answer_with(std::move(result), formats::collective_node, report::collective_text);
  });
}

}  // namespace stepsim::commands
