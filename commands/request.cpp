#include "commands/request.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <tuple>

#include "commands/dataset.hpp"
#include "commands/fetch.hpp"
#include "core/job_files.hpp"
#include "formats/constants.hpp"
#include "formats/jobs/settle.hpp"
#include "formats/model.hpp"
#include "planner/compare/on_all_cores.hpp"
#include "report/error.hpp"

namespace stepsim::commands {
namespace {

using formats::Node;

void note_stand_in(const Node& model, formats::ScenarioDocument& document) {
  if (!model.text()) return;
  try {
    if (std::string note = formats::find_model(model).note; !note.empty())
      document.add_note(std::move(note));
  } catch (const InputError&) {
    return;  // Reading the scenario will say so, if the command needs a model.
  }
}

Answer refusal(const std::string& message, Status status) {
  return {[message] {
            return Node::Map{{"error", message}};
          },
          [message](report::Colour) { return report::error_text(message); }, status};
}

std::string list_text(const std::vector<Answer>& answers, report::Colour colour) {
  std::string text;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    text += fmt::format("{}=== Scenario {} of {} ===\n{}", index == 0 ? "" : "\n", index + 1,
                        answers.size(), answers[index].text(colour));
  }
  return text;
}

}  // namespace

Input read_input(const Request& request) {
  return request.input ? *request.input : read_input(request.files, request.held_files);
}

formats::ScenarioDocument document_of(const Input& input, const Request& request) {
  formats::ScenarioDocument document(input.scenario);
  document.job_files = input.job_files;

  if (request.machine)
    document.use_machine(Node(*request.machine).at(formats::Place::named("--machine")));
  document.apply(request.changes);
  formats::settle_job(document);
  if (const Node* model = document.find("model")) {
    if (request.fetch) fetch_config(*model, request.progress);
    note_stand_in(*model, document);
  }
  apply_datasets(document, request);
  if (!request.observed.empty()) {
    Node::List runs;
    for (const std::string& words : request.observed)
      runs.push_back(Node(words).at(formats::Place::named("--observed")));
    document.apply({{{"observed", std::move(runs)}}});
  }
  return document;
}

Knowledge knowledge(const Context& context) {
  if (context.constants) return formats::read_knowledge(*context.constants);
  static const Knowledge built_in = formats::built_in_knowledge();
  return built_in;
}

Node list_node(const std::vector<Answer>& answers) {
  Node::List nodes(answers.size());
  tbb::parallel_for(std::size_t{0}, answers.size(),
                    [&](std::size_t index) { nodes[index] = answers[index].json(); });
  return nodes;
}

Answer answer_each(const Input& input, const Request& request,
                   const std::function<Answer(const formats::ScenarioDocument&)>& work) {
  if (!input.scenario.list()) return work(document_of(input, request));

  // A misspelt flag is refused once, not for each scenario.
  std::ignore = document_of({}, request);
  const Node::List& scenarios = *input.scenario.list();
  std::vector<Answer> answers(scenarios.size());
  const auto answer_one = [&](std::size_t index) {
    try {
      answers[index] = work(document_of({scenarios[index]}, request));
      answers[index].html = {};  // A list has no page, and this would keep the document.
    } catch (const InputError& error) {
      answers[index] = refusal(error.what(), Status::answered);
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      answers[index] = refusal(report::failure_text(error), Status::our_fault);
    }
  };
  if (request.fetch) {  // Two downloads of one model would write the same file.
    for (std::size_t index = 0; index < scenarios.size(); ++index) answer_one(index);
  } else {
    planner::on_all_cores(scenarios.size(), "scenarios", request.progress,
                          [&](std::size_t index, const Progress&) { answer_one(index); });
  }
  const bool failed = std::ranges::count(answers, Status::our_fault, &Answer::status) > 0;
  const auto items = std::make_shared<const std::vector<Answer>>(std::move(answers));
  return {.json = [items] { return list_node(*items); },
          .text = [items](report::Colour colour) { return list_text(*items, colour); },
          .status = failed ? Status::our_fault : Status::answered,
          .items = items};
}

void add_notes(const formats::ScenarioDocument& document, std::vector<std::string>& notes) {
  const std::vector<std::string> first = document.notes();
  notes.insert(notes.begin(), first.begin(), first.end());
}

void add_notes(const formats::ScenarioDocument& document, Result& result) {
  add_notes(document, result.notes);
  if (document.job_files) result.unmodelled = document.job_files->unmodelled;
}

}  // namespace stepsim::commands
