#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/diagnosis/subject.hpp"

// Changed scenarios that several rules try. All keep the global batch and what is learned.

namespace stepsim::planner::diagnosis {

/// A changed job and its simulation.
struct Variant {
  Scenario scenario;
  Result result;
};

/// Without the keys that belonged to the old strategy.
[[nodiscard]] Scenario with_strategy(Scenario scenario, Strategy strategy);
[[nodiscard]] Scenario without_offload(Scenario scenario);

/// The micro-batches into which a rank's share of a step divides, from the smallest.
[[nodiscard]] std::vector<int> micro_batches(const Scenario& scenario);
[[nodiscard]] Scenario with_micro_batch(Scenario scenario, int micro_batch);

/// Those that recompute less than the job, of the kinds that its framework has.
[[nodiscard]] std::vector<Checkpointing> lighter_checkpointings(const Training& training);

/// The job on other GPUs. Nothing where they cannot share its batch or its layers.
[[nodiscard]] std::optional<Scenario> on_gpus(const Subject& job, int gpus_per_node, int nodes);

/// The job under each stage of its own library that shards less.
[[nodiscard]] std::vector<Scenario> lower_stages(const Subject& job);

/// The fastest of those that the job's framework can run, and that have room as they are.
[[nodiscard]] std::optional<Variant> fastest(const Subject& job,
                                             const std::vector<Scenario>& candidates);

/// The same, where each may take a smaller micro-batch or checkpointing to make room.
[[nodiscard]] std::optional<Variant> fastest_made_to_fit(const Subject& job,
                                                         const std::vector<Scenario>& candidates);

/// ", with a micro-batch of 2 in 8 passes and gradient checkpointing", as far as those changed.
[[nodiscard]] std::string adjustments_text(const Subject& job, const Scenario& changed);

/// "The job then needs 61 GiB of the GPU's 79 GiB."
[[nodiscard]] std::string room_text(const Variant& variant);

/// "ZeRO-2", "DDP".
[[nodiscard]] std::string strategy_text(Strategy strategy);

}  // namespace stepsim::planner::diagnosis
