#include "commands/input.hpp"

#include "core/cluster_keys.hpp"
#include "core/error.hpp"
#include "formats/files.hpp"
#include "formats/jobs/reading.hpp"
#include "formats/scenario_document.hpp"

namespace stepsim::commands {
namespace {

using formats::Node;

InputError one_too_many(const std::string& argument) {
  return {"", formats::quote(argument) + " is one argument too many",
          "give one scenario or a job's own files, and --set before each KEY=VALUE; put several "
          "changes after one --with in quotes"};
}

/// A scenario beats the job's files, except that a preset does not say how many GPUs a job uses.
Node merged(const Node::Map& job_keys, const Node& scenario) {
  const formats::ScenarioDocument stated(scenario);
  const Node* const cluster = scenario.find("cluster");
  Node::Map members;
  for (const auto& member : job_keys) {
    if (!stated.find(member.first) || (counts_gpus(member.first) && cluster && cluster->text()))
      members.push_back(member);
  }
  if (scenario.map()) members.insert(members.end(), scenario.map()->begin(), scenario.map()->end());
  return members;
}

}  // namespace

Input read_input(const std::vector<std::string>& files, const std::vector<JobFile>& held) {
  std::optional<Node> scenario;
  std::optional<Node> model;
  std::vector<JobFile> own = held;
  for (const std::string& path : files) {
    JobFile file{path == "-" ? "<stdin>" : path, {}, true};
    try {
      file.text = formats::file_text(path);
    } catch (const InputError&) {
      if (path.find('=') != std::string::npos && path.find('/') > path.find('='))
        throw one_too_many(path);
      throw;
    }
    std::optional<Node> document = formats::scenario_in(file);
    if (!document) {
      own.push_back(std::move(file));
      continue;
    }
    const bool is_model =
        files.size() + held.size() > 1 && document->find("model_type") && !document->find("model");
    std::optional<Node>& slot = is_model ? model : scenario;
    if (slot) throw one_too_many(path);
    slot = is_model ? Node(path).at(formats::Place::named(path)) : std::move(*document);
  }
  if (own.empty() && !model) return {scenario.value_or(Node{})};

  formats::ImportedJob job;
  if (!own.empty()) job = formats::import_job(own, formats::shell::Sources::Disk::open);
  if (model) {
    std::erase_if(job.keys, [](const auto& member) { return member.first == "model"; });
    job.keys.emplace_back("model", *model);
  }
  if (scenario && scenario->list()) {
    throw InputError("", "a list of scenarios cannot be joined with a job's own files",
                     "give one scenario, or use compare's --with", scenario->place.text());
  }
  Input input{merged(job.keys, scenario.value_or(Node{}))};
  if (!own.empty()) input.job_files = std::make_shared<const JobFiles>(std::move(job.files));
  return input;
}

}  // namespace stepsim::commands
