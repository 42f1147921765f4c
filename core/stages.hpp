#pragma once

#include <vector>

#include "core/training.hpp"

namespace stepsim {

/// The layers of each chunk of a pipeline, in the model's order: chunk i runs on stage i % stages.
///
/// The first and the last stage get what is stated for them. The rest is dealt out evenly, with the
/// fewest for the chunks that also have the embedding and the head.
[[nodiscard]] std::vector<int> layers_by_chunk(const Training& training, int layers);

}  // namespace stepsim
