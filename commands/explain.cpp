#include "commands/explain.hpp"

#include "commands/explain_logs.hpp"
#include "commands/observed.hpp"
#include "commands/pictures.hpp"
#include "formats/diagnosis.hpp"
#include "formats/jobs/edits.hpp"
#include "formats/layouts/differences.hpp"
#include "planner/diagnosis/diagnose.hpp"
#include "planner/search/stages.hpp"
#include "report/diagnosis.hpp"
#include "sim/simulate.hpp"

namespace stepsim::commands {
namespace {

using formats::ScenarioDocument;

std::map<std::string, Cluster> clusters_without_variables(const ScenarioDocument& document) {
  std::map<std::string, Cluster> clusters;
  for (const auto& [variable, changes] : document.job_files->unsetting) {
    if (!variable.starts_with("NCCL_") || changes.empty()) continue;
    clusters[variable] =
        document.with(formats::parse_changes(text_of(changes), variable).list).scenario().cluster;
  }
  return clusters;
}

/// Says where in the user's own files, or else in the scenario, the fix is made.
void add_lines(const ScenarioDocument& document, Finding& finding) {
  if (document.job_files) {
    const std::vector<KeyChange>& changes =
        finding.file_changes.empty() ? finding.changes : finding.file_changes;
    if (changes.empty()) return;
    const JobEdits edits = formats::edit_job(*document.job_files, changes);
    const std::string text = formats::text_of(edits);
    if (text.empty()) return;
    finding.lines.push_back(text);
    if (!edits.unwritten.empty()) finding.lines.push_back("By hand: " + text_of(edits.unwritten));
  } else if (!finding.changes.empty()) {
    finding.lines.push_back("In the scenario: " + text_of(finding.changes));
  }
}

/// Without files to quote, a fix is also given in Megatron's or torchtitan's words.
void add_framework_line(const ScenarioDocument& document, const Scenario& job,
                        const Knowledge& known, Finding& finding) {
  if (document.job_files || finding.changes.empty() || !has_degrees(*job.training.framework))
    return;
  const auto layout_of = [](const Scenario& completed) {
    return formats::JobLayout{completed.training, completed.cluster.gpus(),
                              planner::shape_of(completed).layers};
  };
  try {
    const Scenario fixed =
        document.with(formats::parse_changes(text_of(finding.changes), "the fix").list).scenario();
    std::string line = formats::differences_text(
        layout_of(job), layout_of(sim::simulate(fixed, known.parameters).scenario));
    if (!line.empty()) finding.lines.insert(finding.lines.begin(), std::move(line));
  } catch (const InputError&) {
    return;  // The fix is of another run than the one that the scenario states.
  }
}

Diagnosis diagnosis_of(const ScenarioDocument& document, const SortedLogs& logs,
                       const Knowledge& known, const Progress& progress) {
  const Scenario scenario = runnable_scenario(document, known);
  const Observed observed = read_observed(document, logs.request, known);
  planner::Facts facts{.observations = observed.observations,
                       .job_observations = observed.job_observations,
                       .symptoms = logs.symptoms};
  if (document.job_files) {
    facts.files = *document.job_files;
    facts.cluster_without = clusters_without_variables(document);
  }
  Diagnosis diagnosis = planner::diagnose(scenario, std::move(facts), known, progress);
  add_notes(document, diagnosis.estimate->result);
  observed.add_notes(diagnosis.estimate->result.notes);
  diagnosis.notes.insert(diagnosis.notes.end(), logs.notes.begin(), logs.notes.end());
  for (Finding& finding : diagnosis.findings) {
    add_lines(document, finding);
    add_framework_line(document, diagnosis.estimate->result.scenario, known, finding);
  }
  return diagnosis;
}

Answer answer_of(Diagnosis diagnosis, PageMaker page) {
  return answer_with(std::move(diagnosis), formats::diagnosis_node, report::diagnosis_text,
                     std::move(page));
}

}  // namespace

Answer explain(const Request& request) {
  const SortedLogs logs = sort_out_logs(request);
  if (logs.has_logs && !logs.has_job) {
    Diagnosis diagnosis = planner::diagnose(logs.symptoms);
    diagnosis.notes.insert(diagnosis.notes.end(), logs.notes.begin(), logs.notes.end());
    return answer_of(std::move(diagnosis), PageMaker(request));
  }
  const Knowledge known = knowledge(request);
  const Input input = read_input(logs.request);
  return answer_each(input, logs.request, [&](const ScenarioDocument& document) {
    return answer_of(diagnosis_of(document, logs, known, request.progress),
                     PageMaker(request, document));
  });
}

}  // namespace stepsim::commands
