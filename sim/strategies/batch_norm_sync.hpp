#pragma once

#include "sim/step/rank.hpp"
#include "sim/strategies/autograd.hpp"

// The small collectives that batch norms add under DDP (torch/nn/modules/_functions.py and
// torch/nn/parallel/distributed.py). They share the stream of the gradients' buckets.

namespace stepsim::sim {

[[nodiscard]] bool syncs_batch_norms(const Job& job);

/// Forward with SyncBatchNorm: each norm gathers all ranks' statistics, and the host then waits for
/// the GPU, to drop the ranks whose batch was empty.
void forward_with_synced_norms(Rank& rank, Autograd& autograd);

/// Follows the backward of one of `layer`'s segments: a norm all-reduces two sums.
void sync_norm_backward(Rank& rank, const LayerCost& layer, const Cost& segment);

/// DDP sends rank 0's running statistics before a forward that follows a reduction.
void broadcast_buffers(Rank& rank, const Pass& pass);

}  // namespace stepsim::sim
