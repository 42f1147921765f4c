#pragma once

#include "workload/tape/tape.hpp"

namespace stepsim::workload {

/// Everything between the projections into queries, keys and values and the projection out.
struct Attention {
  double heads = 1;
  double key_value_heads = 1;
  bool causal = false;
  bool padded = false;      ///< Adds a mask of the keys, though it is not causal.
  double window = 0;        ///< The most keys that a query sees; zero for all.
  double rotary_share = 0;  ///< Of each head.
  double dropout = 0;
  double sequences = 0;  ///< Zero for the recipe's batch.
  bool takes_prefix = true;

  // How the eager code differs between models.
  bool eager_only = false;
  bool scaled = true;
  bool fp32_softmax = true;
  bool soft_capped = false;
  Tensor bias;  ///< Added to the scores, with any mask already in it.
};

/// `query`, `key` and `value` have a row for each token, with the heads side by side.
Tensor attend(Tape& tape, const Attention& attention, Tensor query, Tensor key, Tensor value);

/// The same, from the output of one fused projection.
Tensor attend(Tape& tape, const Attention& attention, const Tensor& fused);

/// The kernels that make a model's cosines and sines, once a pass.
void rotary_table(Tape& tape, double positions, double width);

/// Rotates all of `x`, whose rows are one head wide, by a table of `positions` rows.
Tensor rotate(Tape& tape, const Tensor& x, double positions);

/// Prefix tuning's table, of keys and values for `layers` layers. Nothing without prefix tuning.
void prefix_encoder(Tape& tape, int layers, double key_value_width);

}  // namespace stepsim::workload
