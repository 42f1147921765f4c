#include "commands/explain.hpp"

#include "commands/explain_logs.hpp"
#include "commands/observed.hpp"
#include "commands/pictures.hpp"
#include "formats/diagnosis.hpp"
#include "formats/jobs/edits.hpp"
#include "planner/diagnosis/diagnose.hpp"
#include "report/diagnosis.hpp"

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
  for (Finding& finding : diagnosis.findings) add_lines(document, finding);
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
