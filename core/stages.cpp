#include "core/stages.hpp"

#include <utility>

namespace stepsim {
namespace {

std::vector<int> layers_by_stage(const Training& training, int stages, int layers) {
  const int last = stages - 1;
  std::vector<int> counts(stages);
  std::vector<int> open;  // In the order in which they take a layer that is left over.
  for (int stage = 1; stage < last; ++stage) open.push_back(stage);
  for (const auto& [stage, stated] :
       {std::pair{0, training.first_stage_layers}, std::pair{last, training.last_stage_layers}}) {
    layers -= counts[stage] = stated.value_or(0);
    if (!stated.has_value()) open.push_back(stage);
  }
  for (int layer = 0; layer < layers && !open.empty(); ++layer) ++counts[open[layer % open.size()]];
  return counts;
}

}  // namespace

std::vector<int> layers_by_chunk(const Training& training, int layers) {
  const int stages = training.pipeline_parallel.value_or(1);
  if (stages == 1) return {layers};
  const int chunks = training.virtual_stages.value_or(1);
  const std::vector<int> totals = layers_by_stage(training, stages, layers);
  std::vector<int> counts;
  for (int local = 0; local < chunks; ++local) {
    for (int stage = 0; stage < stages; ++stage) {
      const int place = stage == 0 ? chunks - 1 - local : local;
      counts.push_back(totals[stage] / chunks + (place < totals[stage] % chunks ? 1 : 0));
    }
  }
  return counts;
}

}  // namespace stepsim
