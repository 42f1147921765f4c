#pragma once

#include "core/scenario.hpp"
#include "core/units.hpp"
#include "sim/job/job.hpp"

// Weights and checkpoints on their way from and to the disk. Training stands still meanwhile, and
// the slower of two things sets the pace: the node's storage, or one process that copies tensors.
// It leaves out asynchronous saving, the page cache, and storage that several nodes share.

namespace stepsim::sim {

/// Pre-training frameworks start from random weights, and each rank writes its own part.
[[nodiscard]] bool is_for_pretraining(Framework framework);

/// A node reads the published 16-bit weights once, and each of its ranks goes through all of them.
[[nodiscard]] Seconds load_time(const Job& job, BytesPerSecond storage);

struct Write {
  Bytes bytes;
  Seconds time;
};

/// The trained weights: only the adapters, where there are any.
[[nodiscard]] Write write_weights(const Job& job, BytesPerSecond storage);

/// One rank writes a state that all hold, and each rank its shard of one that is sharded.
[[nodiscard]] Write write_optimizer(const Job& job, BytesPerSecond storage);

}  // namespace stepsim::sim
