#pragma once

#include "formats/jobs/front_end.hpp"

// Names and defaults are those of megatron/training/arguments.py in Megatron Core 0.21.

namespace stepsim::formats::jobs {

/// As the Transformers config of the same shape.
void read_megatron_model(Job& job);

/// The degrees, the stages and what is recomputed in them.
void read_megatron_layout(Job& job);

}  // namespace stepsim::formats::jobs
