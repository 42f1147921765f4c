#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/answer.hpp"
#include "commands/context.hpp"
#include "commands/input.hpp"
#include "core/error.hpp"
#include "core/knowledge.hpp"
#include "formats/node.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::commands {

/// What every command about a scenario is given, beside its own options.
struct Request : Context {
  std::vector<std::string> files;
  std::vector<JobFile> held_files;  ///< More of a job's own, which are on no disk.
  std::optional<Input> input;       ///< Takes the place of all files.
  std::optional<std::string> machine;
  std::vector<formats::Change> changes;  ///< A later one beats an earlier one.
  std::vector<std::string> observed;
  std::vector<std::string> datasets;
  bool fetch = false;  ///< Allows the download of a model's config.json.
};

[[nodiscard]] Input read_input(const Request& request);

/// One scenario of `input` with the request's machine, changes, datasets and observations applied.
[[nodiscard]] formats::ScenarioDocument document_of(const Input& input, const Request& request);

[[nodiscard]] Knowledge knowledge(const Context& context);

/// The JSON of each, made on all cores.
[[nodiscard]] formats::Node list_node(const std::vector<Answer>& answers);

/// Does `work` on `input` with the request's machine and changes applied. A list is answered on all
/// cores, with an error in the place of each scenario that is refused.
[[nodiscard]] Answer answer_each(
    const Input& input, const Request& request,
    const std::function<Answer(const formats::ScenarioDocument&)>& work);

/// Runs `work`, and gives an InputError of it the place in `document` that is at fault.
template <class Work>
auto locating_errors(const formats::ScenarioDocument& document, Work work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw document.located(error);
  }
}

/// Puts the reader's notes before the simulator's.
void add_notes(const formats::ScenarioDocument& document, std::vector<std::string>& notes);

/// The same, and what the job's files set that is not simulated.
void add_notes(const formats::ScenarioDocument& document, Result& result);

}  // namespace stepsim::commands
