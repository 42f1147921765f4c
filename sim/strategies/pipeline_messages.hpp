#pragma once

#include <span>
#include <vector>

#include "sim/step/step.hpp"
#include "sim/strategies/pipeline_order.hpp"

namespace stepsim::sim {

/// The activations and gradients that go from chunk to chunk, each as one task for all ranks of the
/// two stages. A message takes as long as on links that carry nothing else.
class PipelineMessages {
 public:
  /// `sizes` has what each chunk hands to the next, and `turns` each stage's order.
  PipelineMessages(Step& step, std::span<const Bytes> sizes,
                   std::span<const std::vector<Turn>> turns);

  /// Each is `no_id` at an end of the model.
  [[nodiscard]] TaskId sent_after(const Turn& turn) const;
  [[nodiscard]] TaskId needed_by(const Turn& turn) const;

  /// The first and the last stage sum their gradients of a tied embedding. `no_id` without one.
  [[nodiscard]] TaskId tied_gradients() const { return tied_gradients_; }

 private:
  struct Hop {
    Seconds time;
    Cause cause = Cause::network;
  };

  /// Between a stage and the next; from the last, that is the first.
  Hop hop(int stage, Bytes bytes, int times);
  /// Tensor-parallel ranks that hold the same activations each send a part, and gather it anew, as
  /// in DeepSpeed's pipeline engine.
  Hop hand_over(int stage, Bytes bytes);
  [[nodiscard]] std::size_t index_of(const Turn& turn) const;

  Step& step_;
  int chunks_;

  std::vector<TaskId> tasks_;
  TaskId tied_gradients_ = no_id;
};

}  // namespace stepsim::sim
