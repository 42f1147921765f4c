#pragma once

#include <string>
#include <vector>

#include "commands/request.hpp"
#include "core/knowledge.hpp"
#include "core/observation.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::commands {

/// The document's scenario, once it is known to run, so that an error has its place in this
/// document and not in another that is simulated beside it.
[[nodiscard]] Scenario runnable_scenario(const formats::ScenarioDocument& document,
                                         const Knowledge& knowledge);

struct Observed {
  std::vector<Observation> observations;
  std::vector<JobObservation> job_observations;
  std::vector<std::string> notes;

  /// `scenario` with what it leaves open and the runs of it show: the time that preprocessing
  /// takes, and the number of steps.
  [[nodiscard]] Scenario completed(Scenario scenario, const Knowledge& knowledge) const;

  void add_notes(std::vector<std::string>& to) const {
    to.insert(to.end(), notes.begin(), notes.end());
  }
};

/// The real runs of the document, each with its own scenario.
[[nodiscard]] Observed read_observed(const formats::ScenarioDocument& document,
                                     const Request& request, const Knowledge& knowledge);

}  // namespace stepsim::commands
