#pragma once

#include <vector>

#include "sim/kernels/exchange_timer.hpp"
#include "sim/kernels/kernel_timer.hpp"
#include "sim/kernels/run.hpp"
#include "workload/workload.hpp"

namespace stepsim::sim {

/// The weights of some modules, and the time of their kernels on one kind of GPU.
struct Cost {
  Run forward;
  Run recompute;
  Run backward;

  double parameters = 0;
  double expert_parameters = 0;  ///< Of those.
  double tensors = 0;
  Bytes stored;
  double trainable = 0;
  double trainable_tensors = 0;
  Bytes gradients;  ///< As autograd makes them: of the weights' own type.
  double module_calls = 0;
  bool accumulates = false;  ///< Of a segment: as in Segment.

  /// Joins the modules that follow in forward, and so come first in backward.
  Cost& operator+=(const Cost& next);
};

struct LayerCost : Cost {
  const workload::Layer* layer = nullptr;
  std::vector<Cost> segments;
};

/// Equal layers are costed once.
class ModelCost {
 public:
  ModelCost(const workload::Workload& workload, const KernelTimer& timer, ExchangeTimer& exchanges);
  ModelCost(const ModelCost&) = delete;
  ModelCost& operator=(const ModelCost&) = delete;

  /// Every layer, in the order of forward.
  [[nodiscard]] const std::vector<const LayerCost*>& layers() const { return layers_; }
  [[nodiscard]] const std::vector<LayerCost>& distinct_layers() const { return distinct_; }
  [[nodiscard]] const Cost& total() const { return total_; }
  /// In one pass through all layers.
  [[nodiscard]] const Exchanged& exchanged() const { return exchanged_; }

 private:
  std::vector<LayerCost> distinct_;
  std::vector<const LayerCost*> layers_;
  Cost total_;
  Exchanged exchanged_;
};

}  // namespace stepsim::sim
