#pragma once

#include <vector>

#include "core/training.hpp"
#include "sim/job/layout.hpp"

namespace stepsim::sim {

/// The forward or backward of one micro-batch through one chunk of the model. Chunks count through
/// the whole model, and lie on the stages in turn.
struct Turn {
  int chunk = 0;
  int micro_batch = 0;
  bool backward = false;
};

/// The forwards of a stage until the pipeline is full. One more comes before its first backward.
[[nodiscard]] int filling_turns(int stage, const Layout& layout, PipelineSchedule schedule,
                                int micro_batches);

/// A stage's work in order (megatron/core/pipeline_parallel/schedules.py): forwards until the
/// pipeline is full, then one of each in turn, then the backwards that are left. GPipe runs all
/// forwards first. Interleaved, a round of as many micro-batches as stages goes through one chunk
/// before the next.
[[nodiscard]] std::vector<Turn> turns_of(int stage, const Layout& layout, PipelineSchedule schedule,
                                         int micro_batches);

}  // namespace stepsim::sim
