#pragma once

#include "sim/step/rank.hpp"

namespace stepsim::sim {

/// Under delayed scaling, Megatron's default for fp8, all GPUs of a stage agree on each tensor's
/// largest value after every forward and backward of a chunk (megatron/core/fp8_utils.py). The
/// all-reduce is tiny, but nothing hides it, and it grows with the stage.
class Fp8Scales {
 public:
  Fp8Scales(Rank& rank, const Cost& held);

  /// Does nothing in other jobs.
  void agree(const Pass& pass);

 private:
  Rank& rank_;
  LaneId lane_ = no_id;
  Seconds time_;
  Cause cause_ = Cause::network;
};

}  // namespace stepsim::sim
