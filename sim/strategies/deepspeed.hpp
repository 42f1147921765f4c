#pragma once

#include "sim/step/rank.hpp"
#include "sim/strategies/optimizer.hpp"

namespace stepsim::sim {

/// One rank's share of DeepSpeed's gradients and optimizer, on its GPU, in host memory or on disk.
/// All stages have this part in common (deepspeed/runtime/zero).
class ZeroPartition {
 public:
  /// Adds its memory to the rank's holdings. The optimizer steps `elements_at_once` at a time.
  ZeroPartition(Rank& rank, int shards, double elements_at_once);

  [[nodiscard]] bool offloaded() const { return target_ != OffloadTarget::none; }

  /// Takes this rank's slice of `gradients` once they are `reduced`, and returns when it is stored.
  /// `accumulates`: an earlier pass has stored its own.
  TaskId store(Bytes gradients, const Pass& pass, bool accumulates, TaskId reduced);

  /// The serial end of the step: norm, update, and new weights back to where they live.
  void update();

 private:
  void update_offloaded();

  Rank& rank_;
  int shards_;
  OffloadTarget target_;
  Update update_;
  Bytes gradients_;  ///< Of the partition, in the weights' type.
};

}  // namespace stepsim::sim
