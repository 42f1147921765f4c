#pragma once

#include <vector>

#include "core/scenario.hpp"
#include "sim/split_floor.hpp"

namespace stepsim::planner {

/// What the degrees of model parallelism must divide.
struct ModelShape {
  int layers = 0;
  bool layers_alike = true;
  int heads = 0;
  int key_value_heads = 0;
  int experts = 0;
  int seq_len = 0;
  bool tied_head = false;
  double parameters = 0;
};

[[nodiscard]] ModelShape shape_of(const Scenario& scenario);

/// The pipelines that agree with what `training` states, the one of a single stage among them.
///
/// All stages between the first and the last have as many layers, and those two, which also hold
/// the embedding and the head, have no more. Up to 8 stages are always tried, and up to 64 where
/// the two ends are short by three layers at most. The last stage may also give a layer to each of
/// the others, for a large vocabulary. Stages are interleaved where their layers make equal chunks,
/// with the embedding or the head in the place of one.
[[nodiscard]] std::vector<sim::Pipeline> pipelines_of(const ModelShape& shape,
                                                      const Training& training);

/// The pipeline of `stages` with the other keys as `training` states them.
[[nodiscard]] sim::Pipeline stated_pipeline(const Training& training, int stages);

}  // namespace stepsim::planner
