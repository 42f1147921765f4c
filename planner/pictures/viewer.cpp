#include "planner/pictures/viewer.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/keys.hpp"
#include "estimate/anchor.hpp"
#include "planner/compare/on_all_cores.hpp"
#include "topology/resize.hpp"

namespace stepsim::planner {
namespace {

/// Defaults follow from the count of GPUs, so they are chosen anew for another.
Scenario without_defaults(Scenario scenario) {
  Scenario blank;
  const std::vector<Key> blanks = keys_of(blank);
  const std::vector<Key> keys = keys_of(scenario);
  for (std::size_t index = 0; index < keys.size(); ++index) {
    if (!keys[index].assumed()) continue;
    std::visit([&]<class T>(T* setting) { *setting = *std::get<T*>(blanks[index].setting); },
               keys[index].setting);
  }
  return scenario;
}

estimate::Evidence evidence_behind(const Estimate& answer, const estimate::Trial& trial) {
  if (!answer.anchoring) return {};
  std::vector<Observation> accounted_for;
  for (const CheckedRun& run : answer.anchoring->runs) {
    if (run.accounted_for) accounted_for.push_back(run.observation);
  }
  return estimate::anchor(trial, accounted_for).evidence;
}

/// As nodes and GPUs a node.
std::vector<std::pair<int, int>> sizes_around(int nodes, int per_node) {
  constexpr int full_node = 8;
  constexpr std::size_t most_sizes = 8;
  std::set<std::pair<int, int>> sizes{{nodes, per_node}};
  for (int gpus = 1; gpus <= (nodes == 1 ? std::max(per_node, full_node) : per_node); gpus *= 2)
    sizes.emplace(1, gpus);
  if (nodes > 1 || per_node >= full_node) {
    for (int count = 4 * nodes; count > 0; count /= 2) sizes.emplace(count, per_node);
  }
  while (sizes.size() > most_sizes && *sizes.begin() != std::pair(nodes, per_node))
    sizes.erase(sizes.begin());
  return {sizes.begin(), sizes.end()};
}

Scenario at_size(Scenario scenario, int nodes, int per_node) {
  scenario.cluster = topology::resized(scenario.cluster, per_node, nodes);
  // Who adds GPUs to a job that runs on one means to use them.
  if (scenario.training.strategy == Strategy::single)
    scenario.training.strategy = Setting<Strategy>{};
  return without_defaults(std::move(scenario));
}

}  // namespace

Viewer::Viewer(const Estimate& baseline, const Knowledge& knowledge)
    : trial_(without_defaults(baseline.result.scenario), knowledge),
      evidence_(evidence_behind(baseline, trial_)) {}

std::pair<Scenario, Parameters> Viewer::inputs_of(const Result& result) const {
  return trial_.variant(without_defaults(result.scenario)).moved(evidence_.likeliest);
}

std::vector<ScaledJob> Viewer::scaled(const Result& result) const {
  const std::pair own(*result.scenario.cluster.nodes, *result.scenario.cluster.gpus_per_node);
  const std::vector<std::pair<int, int>> sizes = sizes_around(own.first, own.second);
  const Scenario stated = without_defaults(result.scenario);
  const auto job_at = [&](std::pair<int, int> size) -> std::optional<ScaledJob> {
    const bool has_range = result.step_time_range.low < result.step_time_range.high;
    if (size == own && has_range) return ScaledJob{.result = result, .is_own = true};
    try {
      const estimate::Trial trial = trial_.variant(at_size(stated, size.first, size.second));
      return ScaledJob{.result = estimate::respond(trial, evidence_).result, .is_own = size == own};
    } catch (const InputError&) {  // Such as a count that the degrees do not divide.
      return std::nullopt;
    }
  };
  std::vector<std::optional<ScaledJob>> tried(sizes.size());
  on_all_cores(sizes.size(), "scaling", no_progress,
               [&](std::size_t index, const Progress&) { tried[index] = job_at(sizes[index]); });

  std::vector<ScaledJob> jobs;
  for (std::optional<ScaledJob>& job : tried) {
    if (job) jobs.push_back(std::move(*job));
  }
  return jobs;
}

}  // namespace stepsim::planner
