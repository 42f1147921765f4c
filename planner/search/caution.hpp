#pragma once

#include <optional>

#include "core/result.hpp"
#include "planner/search/space.hpp"

// Where the likeliest machine or software is not the one to plan for.

namespace stepsim::planner {

/// Offload needs RAM, and rests on the least known rates, so it must gain this much to be chosen.
inline constexpr double least_gain_of_offload = 0.1;

/// The job with x4 slots, as a desktop board may have. Nothing where the slots are not in doubt.
[[nodiscard]] std::optional<Cluster> with_narrow_slots(const Result& result);

/// The job with what is not stated of its RAM, and perhaps of its slots, at the slow end.
[[nodiscard]] Scenario on_a_slow_host(const Result& result, bool doubts_slots);

/// The Trainer alone has no 16-bit weights with an fp32 master copy: its --bf16 keeps the weights
/// in fp32. This is such a job as it would really run, or nothing for any other job.
[[nodiscard]] std::optional<Scenario> as_the_trainer_runs(const Scenario& completed);

/// The Trainer alone keeps adapters in fp32, and casts around each. DeepSpeed and FSDP run them in
/// 16 bits, which changes what is learned, so the time that this spares them is not counted for
/// them. For such settings, this is the same work with the casts.
[[nodiscard]] std::optional<Settings> with_fp32_adapters(Settings settings,
                                                         const Training& training);

}  // namespace stepsim::planner
