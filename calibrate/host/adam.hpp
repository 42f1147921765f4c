#pragma once

#include <cstddef>

namespace stepsim::calibrate {

/// One step of AdamW in fp32, late in training, when its corrections for bias are 1: rate 1e-4,
/// betas 0.9 and 0.999, decay 0.01. It uses the widest vectors that the CPU has, as DeepSpeed's
/// does, and moves 28 bytes a parameter.
void adam_step(float* weights, const float* gradients, float* means, float* variances,
               std::size_t count);

}  // namespace stepsim::calibrate
