#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "formats/files.hpp"
#include "formats/json.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::formats {

inline Node yaml(const std::string& text) { return read_text(text, {"job.yaml"}); }
inline Node json(const std::string& text) { return read_text(text, {"job.json"}); }
inline std::string one_line(const Node& node) { return json_text(node, Layout::one_line); }

inline ScenarioDocument changed(ScenarioDocument document,
                                std::initializer_list<std::string> assignments) {
  std::vector<Change> changes;
  for (const std::string& assignment : assignments)
    changes.push_back(parse_change(assignment, "--set"));
  document.apply(changes);
  return document;
}

/// The least that a scenario needs, with changes.
inline ScenarioDocument job(std::initializer_list<std::string> assignments = {}) {
  return changed(
      ScenarioDocument(yaml("model: {model_type: gpt2, n_layer: 12}\ncluster: {gpu: rtx-3090}")),
      assignments);
}

/// The whole text of the InputError that `action` throws.
template <class Action>
std::string refusal(Action action) {
  try {
    static_cast<void>(action());
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

inline std::string refusal_of_change(const std::string& assignment) {
  return refusal([&] { return job({assignment}).scenario(); });
}

inline std::string refusal_of_file(const std::string& text) {
  return refusal([&] { return ScenarioDocument(yaml(text)).scenario(); });
}

}  // namespace stepsim::formats
