#pragma once

#include "sim/step/rank.hpp"

namespace stepsim::sim {

/// The parameters that one rank's optimizer updates.
struct Update {
  Optimizer optimizer = Optimizer::adamw;
  double elements = 0;
  double tensors = 0;
  double element_bytes = 4;  ///< Of the weights and gradients that the optimizer is given.
  /// Those are fp32 copies: 16-bit gradients are cast up first, and the new weights cast back.
  bool master_weights = false;
  /// The most elements whose temporaries exist at once.
  double elements_at_once = elements;
};

/// The update of all of `cost`'s trainable weights, split among `shards` ranks.
[[nodiscard]] Update update_of(const Job& job, const Cost& cost, double shards = 1);

/// Moments and master weights, kept between steps.
[[nodiscard]] Bytes state_of(const Job& job, const Update& update);

/// Unscales and clips the gradients, and steps the optimizer.
void update_on_gpu(Rank& rank, const Update& update);

/// Bytes that the optimizer itself reads and writes, for one that runs on the CPU.
[[nodiscard]] Bytes traffic_of(const Job& job, const Update& update);

}  // namespace stepsim::sim
