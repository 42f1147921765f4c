#pragma once

#include <optional>

#include "core/parameters.hpp"
#include "core/progress.hpp"
#include "core/scenario.hpp"

namespace stepsim::planner {

/// `scenario` without the settings that a search may choose: micro-batch, accumulation, strategy,
/// offload, checkpointing, buckets, and the degrees where its framework has them. What changes the
/// learning stays.
[[nodiscard]] Scenario without_tuning(Scenario scenario);

/// The settings with the most samples a second on all of the scenario's GPUs that fit with
/// headroom, at a global batch within the range. What `scenario` states is kept. Nothing where none
/// fits. Unstated slots are taken to be x16: a comparison asks again for x4.
[[nodiscard]] std::optional<Scenario> best_settings(const Scenario& scenario,
                                                    Range<double> global_batch,
                                                    const Parameters& parameters,
                                                    const Progress& progress = no_progress);

/// Those that need the least GPU memory, whether or not they fit. Nothing where none makes the
/// batch.
[[nodiscard]] std::optional<Scenario> leanest_settings(const Scenario& scenario,
                                                       Range<double> global_batch,
                                                       const Parameters& parameters);

}  // namespace stepsim::planner
