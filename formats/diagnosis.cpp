#include "formats/diagnosis.hpp"

#include "formats/findings.hpp"
#include "formats/results.hpp"
#include "formats/values.hpp"

namespace stepsim::formats {
namespace {

Node run_node(const TimedRun& run) {
  return Node::Map{
      {"with", run.observation.changes},
      {"step_time_s", number(run.step_time)},
      {"global_batch", run.expected.global_batch},
      {"samples_per_s", run.samples_per_second},
      {"predicted_step_time_s", number(run.predicted_step_time)},
      {"expected_step_time_s", number(run.expected.step_time)},
      {"accounted_for", run.accounted_for},
  };
}

Node gap_node(const TimedRun& run) {
  return Node::Map{{"with", run.observation.changes},
                   {"ratio", run.excess()},
                   {"step_time_s", number(run.step_time - run.expected.step_time)}};
}

Node contrasts_node(const std::vector<Contrast>& contrasts) {
  Node::List nodes;
  nodes.reserve(contrasts.size());
  for (const Contrast& contrast : contrasts) {
    nodes.emplace_back(Node::Map{
        {"run", run_node(contrast.other)},
        {"observed_ratio", contrast.observed},
        {"predicted_ratio", contrast.predicted},
        {"predicted_ratio_range", range_node(contrast.predicted_range)},
        {"cause", contrast.share > 0 ? Node(name_of(contrast.cause)) : Node()},
    });
  }
  return nodes;
}

Node together_node(const CombinedFix& fix) {
  return Node::Map{{"changes", key_changes_node(fix.changes)}, {"speedup", fix.speedup}};
}

}  // namespace

Node diagnosis_node(const Diagnosis& diagnosis) {
  const std::optional<Estimate>& estimate = diagnosis.estimate;
  return Node::Map{
      {"format", answer_format},
      {"verdict", name_of(diagnosis.conclusion)},
      {"healthy", diagnosis.healthy()},
      {"unmodelled", estimate ? unmodelled_node(estimate->result.unmodelled) : Node::List{}},
      {"run", diagnosis.run ? run_node(*diagnosis.run) : Node()},
      {"unexplained", diagnosis.unexplained ? gap_node(*diagnosis.unexplained) : Node()},
      {"contrasts", contrasts_node(diagnosis.contrasts)},
      {"findings", findings_node(diagnosis.findings)},
      {"together", diagnosis.together ? together_node(*diagnosis.together) : Node()},
      {"notes", text_list(diagnosis.notes)},
      {"result", estimate ? estimate_node(*estimate) : Node()},
  };
}

}  // namespace stepsim::formats
