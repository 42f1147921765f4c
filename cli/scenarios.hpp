#pragma once

#include <functional>
#include <string>

#include "cli/options.hpp"
#include "core/error.hpp"
#include "core/knowledge.hpp"
#include "formats/node.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::cli {

/// An error's message within the page, as lines.
[[nodiscard]] std::string error_text(std::string_view message);

[[nodiscard]] Knowledge knowledge(const Options& options);

/// FILE, or nothing where flags say it all.
[[nodiscard]] formats::Node read_input(const Options& options);

/// A command's work on one scenario. Only the one that the options ask for is called, and then
/// from several threads at once.
struct Answer {
  std::function<formats::Node(const formats::ScenarioDocument&)> json;
  std::function<std::string(const formats::ScenarioDocument&)> text;
};

/// Prints the answer to `input` with --machine and the changes applied. A list is answered in
/// parallel and printed in order, with an error in the place of each scenario that is refused.
Status answer_each(const formats::Node& input, const Options& options, const Answer& answer);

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

}  // namespace stepsim::cli
