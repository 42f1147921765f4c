#include "formats/plan/answer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/degrees.hpp"
#include "core/keys.hpp"
#include "core/quantity_text.hpp"
#include "formats/changes.hpp"
#include "formats/results.hpp"
#include "formats/values.hpp"

namespace stepsim::formats {
namespace {

Node stated_node(Scenario scenario) {
  for (const Key& key : keys_of(scenario)) {
    if (key.assumed()) std::visit([]<class T>(T* setting) { *setting = T{}; }, key.setting);
  }
  return scenario_node(std::move(scenario));
}

Node observed_node(const Observation& run) {
  Node::Map members{{std::string(name_of(run.figure)), is_memory(run.figure)
                                                           ? exact_text(Bytes{run.value})
                                                           : fmt::format("{}s", run.value)}};
  if (!run.changes.empty()) members.emplace_back("with", run.changes);
  return members;
}

Node or_null(const std::optional<double>& value) { return value ? Node(*value) : Node(); }

Node changes_node(std::span<const KeyChange> changes) {
  Node::Map members;
  members.reserve(changes.size());
  for (const auto& [key, value] : changes)
    members.emplace_back(key, parse_change(fmt::format("{}={}", key, value), "plan").value);
  return members;
}

template <class T, class Make>
Node list_of(const std::vector<T>& values, Make make) {
  Node::List list(values.size());
  std::ranges::transform(values, list.begin(), make);
  return list;
}

Node degrees_node(const Plan& plan) {
  const Degrees degrees = degrees_of(plan.scenario.training);
  const bool one_rank = plan.scenario.training.strategy == Strategy::layer_split;
  return Node::Map{{"tensor", degrees.tensor},
                   {"pipeline", degrees.stages},
                   {"context", degrees.context},
                   {"expert", degrees.expert},
                   {"data", one_rank ? 1 : plan.gpus() / degrees.gpus_per_rank()}};
}

/// A plan without its result.
Node::Map summary_of(const Plan& plan) {
  const Result& result = plan.result();
  const bool whole_run = result.run_time.has_value();
  const auto of_run = [&](const Node& value) { return whole_run ? value : Node(); };
  const double hours = plan.time.value() / 3600;
  return {
      {"scenario", plan_scenario_node(plan)},
      {"machine", plan.machine.empty() ? Node() : Node(plan.machine)},
      {"gpus", plan.gpus()},
      {"nodes", *result.scenario.cluster.nodes},
      {"devices", Node::List(plan.devices.begin(), plan.devices.end())},
      {"framework", name_of(*result.scenario.training.framework)},
      {"degrees", degrees_node(plan)},
      {"step_time_s", number(result.step_time)},
      {"samples_per_s", result.samples_per_second},
      {"time_s", of_run(number(plan.time))},
      {"gpu_hours", of_run(plan.gpu_hours())},
      {"cost", of_run(or_null(plan.cost))},
      {"cost_per_hour", plan.cost ? Node(*plan.cost / hours) : Node()},
      {"spare_bytes", number(plan.spare())},
      {"reserve_bytes", number(plan.reserve)},
      {"has_room", plan.has_room},
      {"within_limits", plan.within_limits},
      {"ties", plan.ties},
      {"why", plan.why},
  };
}

Node summary_node(const Plan& plan) { return summary_of(plan); }

Node plan_node(const Plan& plan) {
  Node::Map members = summary_of(plan);
  members.emplace_back("result", estimate_node(plan.estimate));
  return members;
}

Node remedy_node(const Remedy& remedy) {
  return Node::Map{{"kind", name_of(remedy.kind)},
                   {"changes", changes_node(remedy.changes)},
                   {"why", remedy.why},
                   {"plan", summary_node(remedy.plan)}};
}

Node nearest_node(const Nearest& nearest) {
  const std::vector<Remedy>& remedies = nearest.remedies;
  return Node::Map{{"obstacle", name_of(nearest.obstacle)},
                   {"why", nearest.why},
                   {"changes", remedies.empty() ? Node() : changes_node(remedies.front().changes)},
                   {"options", list_of(remedies, remedy_node)}};
}

Node baseline_node(const Planning& planning) {
  Node::Map members = summary_of(*planning.baseline);
  if (planning.plans.empty()) return members;
  const auto line_node = [](const LineEdit& edit) -> Node {
    return Node::Map{
        {"file", edit.file}, {"line", edit.line}, {"before", edit.before}, {"after", edit.after}};
  };
  members.insert(members.end(), {{"speedup", planning.baseline->time / planning.plans.front().time},
                                 {"changes", changes_node(planning.changes)},
                                 {"lines", list_of(planning.edits.lines, line_node)},
                                 {"unwritten", changes_node(planning.edits.unwritten)}});
  return members;
}

}  // namespace

Node plan_scenario_node(const Plan& plan) {
  Node::Map members = *stated_node(plan.scenario).map();
  if (const std::optional<Anchoring>& anchoring = plan.estimate.anchoring) {
    members.emplace_back("observed", list_of(anchoring->runs, [](const CheckedRun& run) {
                           return observed_node(run.observation);
                         }));
  }
  return members;
}

Node planning_node(const Planning& planning) {
  const auto break_even_node = [](const BreakEven& each) -> Node {
    return Node::Map{{"buy", each.bought}, {"rent", each.rented}, {"month", or_null(each.month)}};
  };
  const auto ruled_out_node = [](const RuledOut& each) -> Node {
    return Node::Map{{"machine", each.machine}, {"why", each.why}};
  };
  std::vector<Plan> alternatives = planning.strategies;
  alternatives.insert(alternatives.end(), planning.layouts.begin(), planning.layouts.end());
  if (planning.other_framework) alternatives.push_back(*planning.other_framework);
  if (planning.all_gpus) alternatives.push_back(*planning.all_gpus);
  return Node::Map{
      {"format", answer_format},
      {"goal", name_of(planning.question.goal)},
      {"global_batch", range_node(planning.global_batch)},
      {"global_batch_chosen", planning.chose_global_batch},
      {"framework_chosen", planning.chose_framework},
      {"searched", static_cast<double>(planning.searched)},
      {"simulated", static_cast<double>(planning.simulated)},
      {"plans", list_of(planning.plans, plan_node)},
      {"alternatives", list_of(alternatives, summary_node)},
      {"frontier", list_of(planning.frontier, summary_node)},
      {"ruled_out", list_of(planning.ruled_out, ruled_out_node)},
      {"break_even", list_of(planning.break_evens, break_even_node)},
      {"baseline", planning.baseline ? baseline_node(planning) : Node()},
      {"nearest", planning.nearest ? nearest_node(*planning.nearest) : Node()},
      {"written", text_list(planning.written)},
      {"notes", text_list(planning.notes)},
      {"unmodelled", unmodelled_node(planning.unmodelled)},
  };
}

}  // namespace stepsim::formats
