#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "formats/constants.hpp"
#include "formats/scenario_document.hpp"
#include "sim/simulate.hpp"

namespace stepsim::tests {

/// A scenario from words as they follow --set: "model=gpt2 cluster.gpu=4090".
inline Scenario scenario_of(const std::string& assignments) {
  std::istringstream words(assignments);
  std::vector<formats::Change> changes;
  for (std::string word; words >> word;) changes.push_back(formats::parse_change(word, "test"));
  formats::ScenarioDocument document;
  document.apply(changes);
  return document.scenario();
}

inline const Knowledge& knowledge() {
  static const Knowledge built_in = formats::built_in_knowledge();
  return built_in;
}

inline Result simulate(const std::string& assignments) {
  return sim::simulate(scenario_of(assignments), knowledge().parameters);
}

}  // namespace stepsim::tests
