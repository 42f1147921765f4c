#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/parameters.hpp"
#include "core/scenario.hpp"
#include "core/units.hpp"

// What a step of a model-parallel job must take at the least. A search prunes by it. Pipelines of
// any depth have the same layers, unless texts are uneven, so those are costed once for many.
//
// Time. A stage starts when the first micro-batch has come through the stages before it. It then
// runs the kernels and exchanges of all micro-batches on one stream, and in plain 1F1B it waits for
// its sends. Its last gradient goes back to the first stage, which reduces what is left and
// updates. That is a path through the step for every stage, and the step is no shorter than the
// longest. Transfers count with their time on idle links, and as one call, which is quicker than
// many.
//
// Memory. A stage holds its weights, its share of their state, any buffer for all its gradients,
// and the activations of the micro-batches that the schedule has in flight.

namespace stepsim::sim {

struct Pipeline {
  int stages = 1;
  int chunks = 1;  ///< On each stage.
  PipelineSchedule schedule = PipelineSchedule::one_f_one_b;
  std::optional<int> first_layers;
  std::optional<int> last_layers;
  bool operator==(const Pipeline&) const = default;
};

/// What may differ between jobs that have the same layers.
struct Pipelining {
  Pipeline pipeline;
  int micro_batches = 1;
  std::optional<bool> overlap_comm;  ///< Empty: as in the scenario.
};

struct SplitFloor {
  Seconds step;
  Bytes needed;  ///< By the fullest GPU.
  Bytes held;    ///< The most weights and state, of those counted, that any GPU has.
};

/// For `scenario` with each of `variants`, which the simulator must accept. They have a pipeline if
/// the scenario has one. Throws InputError for a scenario that cannot run.
[[nodiscard]] std::vector<SplitFloor> split_floors_of(const Scenario& scenario,
                                                      const Parameters& parameters,
                                                      std::span<const Pipelining> variants);

}  // namespace stepsim::sim
