#pragma once

#include "sim/step/rank.hpp"
#include "sim/step/step.hpp"

namespace stepsim::sim {

// One file each. Those that take a rank are run for every rank, as their processes are.

/// One GPU, DistributedDataParallel, and the flat gradient buffers and sharded optimizer of
/// Megatron.
void run_replicated(Rank& rank);

/// DeepSpeed ZeRO stages 0 to 2.
void run_zero(Rank& rank);

/// DeepSpeed ZeRO stage 3.
void run_zero3(Rank& rank);

/// FSDP 1 and 2, with full, gradient-only and hybrid sharding.
void run_fsdp(Rank& rank);

/// 1F1B, interleaved and GPipe pipelines of such replicas.
void run_pipeline(Step& step);

/// nn.DataParallel: one process with a thread for each GPU.
void run_data_parallel(Step& step);

/// device_map="auto": one process, whose layers lie on the GPUs in turn.
void run_layer_split(Step& step);

}  // namespace stepsim::sim
