#pragma once

#include <string>
#include <vector>

#include "formats/layouts/layout.hpp"

// The names are those of megatron/training/arguments.py in Megatron Core 0.21, with `_` for `-`.
// A switch that is on is true.

namespace stepsim::formats {

[[nodiscard]] Node::Map megatron_degrees(const JobLayout& layout);
[[nodiscard]] Node::Map megatron_stages(const JobLayout& layout);
[[nodiscard]] Node::Map megatron_batch(const JobLayout& layout);
[[nodiscard]] Node::Map megatron_sharding(const JobLayout& layout);
[[nodiscard]] Node::Map megatron_offload(const JobLayout& layout);
[[nodiscard]] Node::Map megatron_recomputation(const JobLayout& layout);

/// CUDA_DEVICE_MAX_CONNECTIONS: Megatron refuses to split a layer unless it is 1, and to shard
/// weights if it is. Empty where it does not matter.
[[nodiscard]] Node::Map megatron_environment(const JobLayout& layout);

/// The bytes of a gradient, by which --ddp-bucket-size counts.
[[nodiscard]] double megatron_gradient_bytes(const Training& training);

/// The layers of each chunk of a --pipeline-model-parallel-layout, such as "Et*3|(tt|)*2,tL".
/// Empty if it is none.
[[nodiscard]] std::vector<int> chunks_of_megatron_layout(const std::string& text);

}  // namespace stepsim::formats
