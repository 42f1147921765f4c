#include "planner/diagnosis/layouts/resplit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "planner/search.hpp"
#include "planner/search/splits.hpp"
#include "planner/search/stages.hpp"
#include "planner/search/tuner.hpp"

namespace stepsim::planner::diagnosis {
namespace {

void restate(Setting<int>& degree, int value) {
  if (degree.value_or(1) != value) degree = value;
}

}  // namespace

std::vector<Scenario> with_each_cut(const Scenario& scenario) {
  std::vector<Scenario> scenarios;
  for (const sim::Pipeline& pipeline : pipelines_of(shape_of(scenario), scenario.training))
    apply({.pipeline = pipeline}, scenarios.emplace_back(scenario).training);
  return scenarios;
}

std::vector<Scenario> with_degrees(const Subject& job, const Degrees& degrees) {
  const Degrees old = degrees_of(job.training());
  const double ranks = job.cluster().gpus() / degrees.gpus_per_rank();
  const double share = job.result().global_batch / ranks;
  if (ranks != std::floor(ranks) || share != std::floor(share) || share > 1e6) return {};

  Scenario scenario = job.stated();
  Training& training = scenario.training;
  training.micro_batch = std::gcd(*training.micro_batch, static_cast<int>(share));
  training.grad_accum = static_cast<int>(share) / *training.micro_batch;
  restate(training.tensor_parallel, degrees.tensor);
  restate(training.context_parallel, degrees.context);
  restate(training.expert_parallel, degrees.expert);
  restate(training.pipeline_parallel, degrees.stages);
  if (training.expert_tensor_parallel.value_or(1) > degrees.tensor)
    training.expert_tensor_parallel = degrees.tensor;
  if (degrees.tensor == 1)
    training.sequence_parallel = training.overlap_tensor_comm = Setting<bool>{};
  if (degrees.stages == old.stages) return {scenario};

  training.first_stage_layers = training.last_stage_layers = training.virtual_stages =
      Setting<int>{};
  std::vector<Scenario> scenarios = with_each_cut(scenario);
  if (job.training().virtual_stages == 1) {
    std::erase_if(scenarios,
                  [](const Scenario& each) { return each.training.virtual_stages.stated(); });
  }
  return scenarios;
}

std::optional<Scenario> planned(const Subject& job, int gpus_per_node, int nodes) {
  Scenario open = without_tuning(job.stated());
  const Cluster& old = job.cluster();
  const bool other_node = gpus_per_node != *old.gpus_per_node;
  const bool is_uniform = old.gpu->size() == 1 && old.pcie->size() == 1;
  if (!searches_degrees(open) || (other_node && !is_uniform)) return std::nullopt;
  open.cluster.gpus_per_node = gpus_per_node;
  open.cluster.nodes = nodes;
  const SearchRules rules{.global_batch = {job.result().global_batch, job.result().global_batch}};
  const Simulator simulator = job.simulator();
  Tuner tuner(std::move(open), rules, simulator);
  const std::optional<Settings> best = tuner.best();
  if (!best) return std::nullopt;
  Scenario found = tuner.scenario_of(*best);
  found.cluster = job.stated().cluster;
  if (other_node) found.cluster.gpus_per_node = gpus_per_node;
  restate(found.cluster.nodes, nodes);
  return found;
}

std::string degrees_text(const Result& result) {
  return stepsim::degrees_text(degrees_of(result.scenario.training),
                               result.scenario.cluster.gpus());
}

std::string resplit_text(const Subject& job, const Variant& variant) {
  const int chunks = variant.result.scenario.training.virtual_stages.value_or(1);
  const bool splits_sequence = variant.result.scenario.training.sequence_parallel == true &&
                               job.training().sequence_parallel != true;
  return fmt::format("Use {}{}{}{}. {}", degrees_text(variant.result),
                     splits_sequence ? " and sequence parallelism" : "",
                     chunks > 1 ? fmt::format(", interleaved in {} chunks", chunks) : "",
                     adjustments_text(job, variant.scenario), room_text(variant));
}

bool leaves_the_node(const Cluster& cluster, int ranks) {
  return *cluster.nodes > 1 && *cluster.gpus_per_node % ranks != 0;
}

Seconds exchanges_across_nodes(const Result& result) {
  const Cluster& cluster = result.scenario.cluster;
  const Training& training = result.scenario.training;
  const Degrees degrees = degrees_of(training);
  const auto part = [&](Seconds time, int ranks) {
    return leaves_the_node(cluster, ranks) ? time : Seconds{};
  };
  return part(result.exchanges.tensor, degrees.tensor) +
         part(result.exchanges.context, degrees.context * degrees.tensor) +
         part(result.exchanges.expert,
              degrees.expert * training.expert_tensor_parallel.value_or(1));
}

}  // namespace stepsim::planner::diagnosis
