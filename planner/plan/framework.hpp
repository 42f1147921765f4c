#pragma once

#include <optional>

#include "core/plan.hpp"

// A job that names no framework is the Trainer's. Only one that may have outgrown ZeRO and FSDP is
// also planned for a framework that splits the model.

namespace stepsim::planner {

/// The framework with degrees that could train the same job by the same rule, if the job's own has
/// none: Megatron, or torchtitan where FSDP is stated.
[[nodiscard]] std::optional<Framework> framework_with_degrees(const Scenario& scenario);

/// That framework, where the question names none and comes from no real job, and it either states
/// a degree or has a model whose weights, gradients and state overfill a node of a cluster.
[[nodiscard]] std::optional<Framework> framework_to_try(const PlanQuestion& question);

/// Whether `other` meets the goal so much better than `own` that it is worth a move.
[[nodiscard]] bool is_worth_a_move(const Plan& own, const Plan& other, Goal goal);

}  // namespace stepsim::planner
