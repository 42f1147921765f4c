#include "commands/simulate.hpp"

#include "commands/observed.hpp"
#include "commands/pictures.hpp"
#include "estimate/anchor.hpp"
#include "formats/files.hpp"
#include "formats/results.hpp"
#include "formats/trace.hpp"
#include "planner/pictures/viewer.hpp"
#include "report/answers.hpp"
#include "sim/simulate.hpp"

namespace stepsim::commands {

Answer simulate(const Request& request, const SimulateOptions& options) {
  const Knowledge known = knowledge(request);
  const Input input = read_input(request);
  if (options.trace && input.scenario.list()) {
    throw InputError("", "a trace is of one scenario, and the file holds a list",
                     "put that scenario in a file of its own", "--trace");
  }

  return answer_each(input, request, [&](const formats::ScenarioDocument& document) {
    const Scenario stated = document.scenario();
    const Observed observed = read_observed(document, request, known);
    const Scenario scenario = observed.completed(stated, known);
    Estimate estimate = locating_errors(
        document, [&] { return estimate::estimate(scenario, observed.observations, known); });
    add_notes(document, estimate.result);
    observed.add_notes(estimate.result.notes);
    if (options.trace) {
      const auto [job, parameters] = planner::Viewer(estimate, known).inputs_of(estimate.result);
      formats::write_file(*options.trace, formats::trace_text(sim::trace(job, parameters)));
    }
    return answer_with(std::move(estimate), formats::estimate_node, report::estimate_text,
                       PageMaker(request, document));
  });
}

}  // namespace stepsim::commands
