#include "planner/plan/framework.hpp"

#include <algorithm>

#include "core/degrees.hpp"
#include "planner/plan/ranking.hpp"
#include "planner/search/placements.hpp"
#include "planner/search/space.hpp"
#include "planner/search/stages.hpp"

namespace stepsim::planner {
namespace {

/// A weight and its gradient in 16 bits, a master copy, and Adam's two moments.
constexpr Bytes state_of_a_parameter{16};

bool overfills_a_node(Scenario scenario, const MachineOffer& machine) {
  const Cluster& cluster = scenario.cluster = completed(machine.cluster);
  const Bytes node = *cluster.gpus_per_node * cluster.gpu_memory.value_or(cluster.gpu_at(0).memory);
  return *cluster.nodes > 1 && shape_of(scenario).parameters * state_of_a_parameter > node;
}

}  // namespace

std::optional<Framework> framework_with_degrees(const Scenario& scenario) {
  const Training& training = scenario.training;
  const Precision precision = training.precision.value_or(Precision::bf16);
  const bool is_plain =
      !trains_adapters(training) && !offloads_state(training) &&
      training.offload.activations == OffloadTarget::none &&
      *training.optimizer <= Optimizer::adamw_fused &&
      training.objective == Objective::supervised && scenario.data.padding != Padding::longest &&
      (precision == Precision::bf16 || precision == Precision::fp16 || precision == Precision::fp8);
  if (has_degrees(*training.framework) || !is_plain) return std::nullopt;

  for (const Framework framework : {Framework::megatron, Framework::torchtitan}) {
    Scenario moved = scenario;
    moved.training.framework = framework;
    if (searches_degrees(moved) &&
        has_strategy(framework, training.strategy.value_or(Strategy::ddp)))
      return framework;
  }
  return std::nullopt;
}

std::optional<Framework> framework_to_try(const PlanQuestion& question) {
  const Scenario& scenario = question.scenario;
  if (scenario.training.framework.stated() || question.baseline || !question.observations.empty())
    return std::nullopt;
  const std::optional<Framework> framework = framework_with_degrees(scenario);
  const auto is_outgrown = [&](const MachineOffer& machine) {
    return overfills_a_node(scenario, machine);
  };
  return framework && (splits_model(scenario.training) ||
                       std::ranges::any_of(question.machines, is_outgrown))
             ? framework
             : std::nullopt;
}

bool is_worth_a_move(const Plan& own, const Plan& other, Goal goal) {
  // The Trainer has no degrees of its own to launch.
  if (splits_model(own.scenario.training)) return true;
  const double gain = goal == Goal::cost ? expense_of(own) / expense_of(other)
                      : goal == Goal::gpus && own.gpus() != other.gpus()
                          ? 1.0 * own.gpus() / other.gpus()
                          : own.time / other.time;
  return gain >= 1 + least_gain_of_a_move;
}

}  // namespace stepsim::planner
