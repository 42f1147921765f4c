#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/degrees.hpp"
#include "planner/diagnosis/variants.hpp"

// The job with its model split otherwise. All keep the global batch.

namespace stepsim::planner::diagnosis {

/// At `degrees`, with the job's micro-batch or one that divides it. A pipeline that keeps its
/// stages keeps its chunks. One of another depth is cut in every way that a plan would try, and
/// interleaved only if the job's is, or if the job has none.
[[nodiscard]] std::vector<Scenario> with_degrees(const Subject& job, const Degrees& degrees);

/// `scenario` with each way to cut its pipeline that agrees with what it states.
[[nodiscard]] std::vector<Scenario> with_each_cut(const Scenario& scenario);

/// What `plan` finds for the job on such GPUs, where its framework has degrees.
[[nodiscard]] std::optional<Scenario> planned(const Subject& job, int gpus_per_node, int nodes);

/// "tensor 8 x pipeline 4 x data 16"
[[nodiscard]] std::string degrees_text(const Result& result);

/// "Use tensor 4 x data 32, with an accumulation of 8 to keep the batch. The job then needs..."
[[nodiscard]] std::string resplit_text(const Subject& job, const Variant& variant);

/// Whether so many neighbouring ranks lie on more than one node.
[[nodiscard]] bool leaves_the_node(const Cluster& cluster, int ranks);

/// The exposed time of the exchanges inside layers whose groups span nodes.
[[nodiscard]] Seconds exchanges_across_nodes(const Result& result);

}  // namespace stepsim::planner::diagnosis
