#pragma once

#include "core/parameters.hpp"
#include "core/scenario.hpp"
#include "core/units.hpp"

// What a step must take at the least, found without laying it out. A search prunes by it.
//
// Time. Every pass launches all of the model's forward, recomputation and backward. The kernels
// queue on one stream, where collectives can only slow them, and their launches queue on one
// thread. A pass begins when the one before has ended. So a pass takes at least the longer of the
// two sums, on every rank, and a step at least `grad_accum` passes.
//
// Memory. A rank holds its share of the weights and of the optimizer's state through the whole
// step. When the head's backward runs, it also holds what every layer has kept, and the head's own
// temporaries. Gradients, buckets and gathered weights only add to that. Nothing is assumed of how
// memory grows with the micro-batch: it can fall, since a lone pass holds no earlier gradients.
//
// Where GPUs run different parts of the model, or one process drives several, the floor is zero.

namespace stepsim::sim {

/// The same for scenarios that differ only in stage, sharding, buckets, overlap and the offload of
/// weights or state, as long as the same code (DDP, DeepSpeed or FSDP) runs them.
struct Floor {
  Seconds pass;
  Bytes weights;      ///< Of the whole model, before any sharding or offload.
  Bytes optimizer;    ///< Likewise.
  Bytes activations;  ///< Of one rank.
};

/// Throws InputError for a job that cannot run.
[[nodiscard]] Floor floor_of(const Scenario& scenario, const Parameters& parameters);

}  // namespace stepsim::sim
