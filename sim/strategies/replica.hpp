#pragma once

#include <span>

#include "sim/strategies/autograd.hpp"
#include "sim/strategies/optimizer.hpp"
#include "sim/strategies/sharding.hpp"

namespace stepsim::sim {

using Layers = std::span<const LayerCost* const>;

/// A rank that holds its layers whole. Gradients fill buckets in the order of backward, and each
/// full bucket is reduced while backward goes on (torch/csrc/distributed/c10d/reducer.cpp).
///
/// DDP's buckets are a second copy of the gradients, filled and emptied by kernels. Megatron's are
/// the gradients themselves; with its distributed optimizer they are reduce-scattered, and the new
/// weights gathered.
class Replica {
 public:
  /// `held` is the sum of the rank's layers, and outlives it.
  Replica(Rank& rank, const Cost& held);

  void forward(Autograd& autograd, Layers layers, const Pass& pass);
  void backward(Autograd& autograd, Layers layers, const Pass& pass);
  /// Reduces what is left of a pass's gradients, and waits for all of them.
  void finish_reduction(const Pass& pass);
  void update();

 private:
  [[nodiscard]] Bytes on_wire(double elements) const {
    return Bytes{elements * job_.reduce_bytes()};
  }
  [[nodiscard]] bool syncs(const Pass& pass) const;
  [[nodiscard]] bool lists_tied_weight_first() const;
  TaskId gather(const Cost& cost, TaskId after);
  void gather_slices();
  void reduce_bucket(double calls);

  Rank& rank_;
  const Job& job_;
  const Training& training_;
  const Cost& held_;
  bool flat_;
  bool wrapped_;        ///< A model on one GPU has no buckets, unless it is wrapped all the same.
  Sharding sharding_;   ///< Of the optimizer.
  Sharding reduction_;  ///< Of the summed gradients.
  Update update_;
  bool sharded_;
  bool gathers_in_forward_;

  Cost bucket_;
  TaskId reduced_ = no_id;
};

}  // namespace stepsim::sim
