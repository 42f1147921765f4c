#include "cli/scenarios.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <vector>

#include "core/words.hpp"
#include "formats/constants.hpp"
#include "formats/files.hpp"
#include "formats/json.hpp"

namespace stepsim::cli {
namespace {

using formats::Layout;
using formats::Node;

formats::ScenarioDocument document_of(const Node& scenario, const Options& options) {
  formats::ScenarioDocument document(scenario);
  if (options.machine)
    document.use_machine(Node(*options.machine).at(formats::Place::named("--machine")));
  document.apply(options.changes);
  if (!options.observed.empty()) {
    Node::List runs;
    for (const std::string& words : options.observed)
      runs.push_back(Node(words).at(formats::Place::named("--observed")));
    document.apply({{{"observed", std::move(runs)}}});
  }
  return document;
}

std::string printed(const Node& scenario, const Options& options, const Answer& answer,
                    Layout layout) {
  const formats::ScenarioDocument document = document_of(scenario, options);
  return options.json ? json_text(answer.json(document), layout) : answer.text(document);
}

std::string printed_error(const std::string& message, const Options& options) {
  return options.json ? json_text(Node::Map{{"error", message}}, Layout::one_line)
                      : error_text(message);
}

Status answer_list(const Node::List& scenarios, const Options& options, const Answer& answer) {
  document_of({}, options);  // A misspelt flag is refused once, not for each scenario.

  std::vector<std::string> answers(scenarios.size());
  std::atomic<Status> status = Status::answered;
  tbb::parallel_for(std::size_t{0}, scenarios.size(), [&](std::size_t index) {
    try {
      answers[index] = printed(scenarios[index], options, answer, Layout::one_line);
    } catch (const InputError& error) {
      answers[index] = printed_error(error.what(), options);
    } catch (const std::exception& error) {
      answers[index] = printed_error(
          fmt::format("stepsim failed, through no fault of the input: {}", error.what()), options);
      status = Status::our_fault;
    }
  });

  if (options.json) std::cout << '[';
  for (std::size_t index = 0; index < answers.size(); ++index) {
    if (options.json) {
      std::cout << (index == 0 ? "\n" : ",\n");
    } else {
      std::cout << fmt::format("{}=== Scenario {} of {} ===\n", index == 0 ? "" : "\n", index + 1,
                               answers.size());
    }
    std::cout << answers[index];
  }
  if (options.json) std::cout << "\n]\n";
  return status;
}

}  // namespace

std::string error_text(std::string_view message) {
  report::Page page(report::Colour::off);
  for (const std::string& line : split(message, "\n")) {
    // A line that only its file's path makes long stays whole.
    if (line.size() - std::min(line.find(' '), line.size()) <= report::Page::width) {
      page.verbatim(line + '\n');
    } else {
      page.paragraph(line, line.starts_with(' ') ? 2 : 0);
    }
  }
  return page.text();
}

Knowledge knowledge(const Options& options) {
  return options.constants ? formats::read_knowledge(*options.constants)
                           : formats::built_in_knowledge();
}

Node read_input(const Options& options) {
  return options.file ? formats::read_file(*options.file) : Node{};
}

Status answer_each(const Node& input, const Options& options, const Answer& answer) {
  if (input.list()) return answer_list(*input.list(), options, answer);
  std::cout << printed(input, options, answer, Layout::indented) << (options.json ? "\n" : "");
  return Status::answered;
}

void add_notes(const formats::ScenarioDocument& document, std::vector<std::string>& notes) {
  const std::vector<std::string> first = document.notes();
  notes.insert(notes.begin(), first.begin(), first.end());
}

}  // namespace stepsim::cli
