#include "cli/commands.hpp"
#include "cli/scenarios.hpp"
#include "formats/results.hpp"
#include "report/answers.hpp"
#include "sim/collectives/communicator.hpp"

namespace stepsim::cli {

Status collective(const Options& options) {
  const LinkParameters links = knowledge(options).parameters.links;
  const auto result = [&](const formats::ScenarioDocument& document) {
    const CollectiveScenario scenario = document.collective();
    CollectiveResult answer =
        locating_errors(document, [&] { return sim::simulate_collective(scenario, links); });
    add_notes(document, answer.notes);
    return answer;
  };
  return answer_each(
      read_input(options), options,
      {.json = [&](const auto& document) { return formats::result_node(result(document)); },
       .text =
           [&](const auto& document) {
             return report::result_text(result(document), options.colour);
           }});
}

}  // namespace stepsim::cli
