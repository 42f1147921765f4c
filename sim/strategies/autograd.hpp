#pragma once

#include "sim/kernels/model_cost.hpp"
#include "sim/step/rank.hpp"

namespace stepsim::sim {

/// What one pass does on a rank under any strategy: saved tensors and their offload,
/// recomputation, and the accumulation of gradients.
class Autograd {
 public:
  Autograd(Rank& rank, const Pass& pass);

  /// Runs a layer's forward. The reference model of DPO keeps nothing.
  void forward(const LayerCost& layer);
  void reference_forward(const LayerCost& layer);
  /// Both sweeps over the whole model.
  void forward_all();

  /// The memory and copies that go with a layer's forward, once its kernels are launched.
  void keep(const LayerCost& layer);
  /// The same before its recomputation and backward.
  void restore(const LayerCost& layer);
  /// The memory alone of `count` equal layers, whose time another one stands for.
  void keep_skipped(const LayerCost& layer, double count);
  void restore_skipped(const LayerCost& layer, double count);
  /// `restore`, and the recomputation.
  void begin_backward(const LayerCost& layer);

  /// New gradients become `.grad` in the first pass, and are added to it in later ones.
  void accumulate(const Cost& cost);

  void finish();

 private:
  void hold_until_end(Bytes bytes);
  [[nodiscard]] bool is_head(const LayerCost& layer) const;
  [[nodiscard]] bool offloads(const LayerCost& layer) const;
  [[nodiscard]] Bytes kept(const LayerCost& layer) const;

  Rank& rank_;
  Pass pass_;
  double scale_;
  Bytes weight_casts_;  ///< Autocast's cache, which lasts as long as forward.
  Bytes until_end_;
  Bytes offloaded_;
  TaskId last_offload_ = no_id;
  TaskId earlier_layer_ = no_id;
};

/// Starts a pass: waits for its batch, and runs the framework's own Python.
void begin_pass(Rank& rank, const Pass& pass);

}  // namespace stepsim::sim
