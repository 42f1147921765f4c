#pragma once

#include "formats/jobs/front_end.hpp"
#include "formats/layouts/flavors.hpp"

namespace stepsim::formats::jobs {

/// Null where the job names none that we know.
[[nodiscard]] const Flavor* flavor_in(const Sheet& settings);

/// What TOML files and recipes name alike: the model, the degrees, the stages and the sharding.
void read_torchtitan_layout(Job& job);

/// The micro-batch and the passes. `local` is the samples that a rank takes at once, all of a
/// pipeline's micro-batches together, and `global` those of a step, or zero.
void state_torchtitan_batch(Job& job, double local, double micro_batch, const Entry* size,
                            double global, const Entry* total);

/// bf16 over fp32 shards, unless a setting says otherwise.
void read_torchtitan_precision(Job& job, const Entry* fp8);

/// The defaults of both.
extern const FrontEnd torchtitan_base;

}  // namespace stepsim::formats::jobs
