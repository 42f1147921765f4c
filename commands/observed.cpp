#include "commands/observed.hpp"

#include <algorithm>

#include "formats/field.hpp"
#include "sim/simulate.hpp"

namespace stepsim::commands {
namespace {

/// Flags may correct the file's description of a run, or be meant as a what-if, which they are not.
bool flags_change_observed_file(const Request& request) {
  const auto is_observation = [](const formats::Change& change) {
    return formats::plain_key(change.key).starts_with("observed");
  };
  return request.observed.empty() && std::ranges::none_of(request.changes, is_observation) &&
         (request.machine || !request.changes.empty());
}

}  // namespace

Scenario runnable_scenario(const formats::ScenarioDocument& document, const Knowledge& knowledge) {
  Scenario scenario = document.scenario();
  locating_errors(document, [&] { return sim::simulate(scenario, knowledge.parameters); });
  return scenario;
}

Observed read_observed(const formats::ScenarioDocument& document, const Request& request,
                       const Knowledge& knowledge) {
  Observed observed;
  const std::vector<formats::ObservedRun> runs = document.observed();
  for (const formats::ObservedRun& run : runs) {
    const Scenario scenario = runnable_scenario(document.with(run.changes.list), knowledge);
    for (const auto& [figure, value] : run.readings) {
      if (!is_memory(figure) && figure != Figure::step_time && !scenario.data.samples.has_value()) {
        throw InputError("observed", "the time of an epoch or a run needs the number of samples",
                         "state data.samples, or give the time of a step", run.place.text());
      }
      observed.observations.push_back({scenario, run.changes.text, figure, value});
    }
  }

  if (std::ranges::any_of(runs, &formats::ObservedRun::has_preprocessing)) {
    observed.notes.emplace_back(
        "Preprocessing runs on the CPU before the first step, so its observed rate does not bear "
        "on the step and was not used. More GPUs do not speed it up: do it once and save it.");
  }
  if (!observed.observations.empty() && flags_change_observed_file(request)) {
    observed.notes.emplace_back(
        "The file's observed runs were taken to be of the job with these flags. For a what-if, use "
        "`stepsim compare --with`.");
  }
  return observed;
}

}  // namespace stepsim::commands
