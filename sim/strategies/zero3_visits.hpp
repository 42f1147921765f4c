#pragma once

#include <vector>

#include "sim/job/job.hpp"
#include "sim/kernels/kernel_timer.hpp"
#include "sim/kernels/model_cost.hpp"

namespace stepsim::sim {

/// Neighbouring modules of one layer that are fetched as one. ZeRO-3 works module by module, but
/// where its window of live parameters is many modules wide, that detail changes nothing.
struct Chunk : Cost {
  double gathered_parameters = 0;  ///< Without the small tensors that stay whole through a step.
  Bytes gathered;
  double gathers = 0;
};

/// One use of a chunk's weights in a pass.
struct Visit {
  const Chunk* chunk = nullptr;
  const LayerCost* layer = nullptr;
  int weights = 0;  ///< The same for all visits that use the same weights.
  int repeats = 1;  ///< The equal layers that its layer stands for.
  Phase phase = Phase::forward;
  bool reference = false;
  bool opens_layer = false;
  bool closes_layer = false;
  bool keeps_weights = false;  ///< Their next use is within `max_reuse_distance`.
};

/// The trace by which ZeRO-3 prefetches and releases (partitioned_param_coordinator.py).
struct Zero3Trace {
  std::vector<std::vector<Chunk>> chunks;  ///< Of each distinct layer.
  std::vector<Visit> visits;
  int distinct_weights = 0;
  double persistent_parameters = 0;
  Bytes persistent;
};

[[nodiscard]] Zero3Trace zero3_trace(const Job& job, const ModelCost& model, bool fold_layers);

}  // namespace stepsim::sim
