#pragma once

#include <optional>
#include <vector>

#include "core/degrees.hpp"
#include "core/key_changes.hpp"
#include "core/scenario.hpp"
#include "sim/split_floor.hpp"

// The ways to split a model that are worth a try. A degree that the scenario states has that one
// value. The others are searched where the framework has them, and for models of one text:
//
//   tensor    powers of two within a node, that divide the heads and the key and value heads
//   pipeline  stages.hpp
//   context   powers of two that leave a GPU 4,096 tokens of a text
//   expert    powers of two that divide the experts, each of which is whole on its GPU

namespace stepsim::planner {

struct Split {
  int tensor = 1;
  int context = 1;
  int expert = 1;
  sim::Pipeline pipeline;
  // What is empty is left to the scenario.
  std::optional<ContextMethod> context_method;
  std::optional<bool> sequence_parallel;
  std::optional<bool> overlap_tensor_comm;

  [[nodiscard]] Degrees degrees() const { return {tensor, pipeline.stages, context, expert}; }
};

/// Whether a search chooses the degrees that the scenario leaves out.
[[nodiscard]] bool searches_degrees(const Scenario& scenario);

/// Those that divide the scenario's GPUs, whose numbers it states. The simplest comes first: with
/// fewer kinds of degree, then fewer GPUs to a rank, then less interleaving.
[[nodiscard]] std::vector<Split> splits_of(const Scenario& scenario);

/// The GPUs that a data-parallel rank may have on nodes like the scenario's, from the fewest.
[[nodiscard]] std::vector<double> rank_sizes_of(const Scenario& scenario);

/// States the degrees above 1 and what goes with them.
void apply(const Split& split, Training& training);

/// The keys of a split that two jobs, with their defaults, do not have alike. "null" drops one.
[[nodiscard]] std::vector<KeyChange> split_changes(const Training& from, const Training& to);

/// Leaves all keys of a split to the search.
void forget_split(Training& training);

}  // namespace stepsim::planner
