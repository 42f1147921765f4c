#include "commands/compare.hpp"

#include "commands/observed.hpp"
#include "formats/comparison.hpp"
#include "planner/compare.hpp"
#include "report/comparison.hpp"

namespace stepsim::commands {

Answer compare(const Request& request, const CompareOptions& options) {
  if (options.alternatives.empty()) {
    throw InputError("", "there is nothing to compare with",
                     "give each option as in --with cluster.nvlink=pairs");
  }
  std::vector<formats::Changes> changes;
  for (const std::string& text : options.alternatives) {
    changes.push_back(formats::parse_changes(text, "--with"));
    formats::ScenarioDocument().apply(changes.back().list);  // Refuses a misspelt key at once.
  }
  const Knowledge known = knowledge(request);

  return answer_each(
      read_input(request.files), request, [&](const formats::ScenarioDocument& document) {
        const Scenario baseline = runnable_scenario(document, known);
        const Observed observed = read_observed(document, request, known);
        std::vector<formats::ScenarioDocument> changed;
        std::vector<Alternative> alternatives;
        for (const formats::Changes& each : changes) {
          changed.push_back(document.with(each.list));
          alternatives.push_back({each.text, runnable_scenario(changed.back(), known)});
        }

        Comparison answer = planner::compare(baseline, alternatives, observed.observations, known);
        add_notes(document, answer.baseline.result);
        observed.add_notes(answer.baseline.result.notes);
        for (std::size_t index = 0; index < changed.size(); ++index)
          add_notes(changed[index], answer.options[index].result);
        return answer_with(
            std::move(answer),
            [changes](const Comparison& comparison) {
              return formats::comparison_node(comparison, changes);
            },
            report::comparison_text);
      });
}

}  // namespace stepsim::commands
