#include "sim/simulate.hpp"

#include "cli/commands.hpp"
#include "cli/observed.hpp"
#include "cli/scenarios.hpp"
#include "estimate/anchor.hpp"
#include "formats/files.hpp"
#include "formats/results.hpp"
#include "formats/trace.hpp"
#include "report/answers.hpp"

namespace stepsim::cli {

Status simulate(const Options& options) {
  const Knowledge known = knowledge(options);
  const formats::Node input = read_input(options);
  if (options.trace && input.list()) {
    throw InputError("", "a trace is of one scenario, and the file holds a list",
                     "put that scenario in a file of its own", "--trace");
  }

  const auto result = [&](const formats::ScenarioDocument& document) {
    const Scenario scenario = document.scenario();
    const Observed observed = read_observed(document, options, known);
    Estimate answer = locating_errors(
        document, [&] { return estimate::estimate(scenario, observed.observations, known); });
    add_notes(document, answer.result.notes);
    observed.add_notes(answer.result.notes);
    if (options.trace)
      formats::write_file(*options.trace,
                          formats::trace_text(sim::trace(scenario, known.parameters)));
    return answer;
  };
  return answer_each(
      input, options,
      {.json = [&](const auto& document) { return formats::result_node(result(document)); },
       .text =
           [&](const auto& document) {
             return report::result_text(result(document), options.colour);
           }});
}

}  // namespace stepsim::cli
